// Parses decimal integers from user input.
#pragma once

#include <cstdint>
#include <string_view>

namespace reprise {

// Accepts digits only: 010 is ten. For anything else, or a value above `max_value`, throws an Error that
// starts with `subject`.
uint64_t parse_decimal(std::string_view text, std::string_view subject, uint64_t max_value = UINT64_MAX);

}  // namespace reprise
