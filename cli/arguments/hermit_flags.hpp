// Error messages for unsupported options, with alternatives for Hermit's.
#pragma once

#include <string_view>

namespace reprise {

// Throws an Error that says what to use instead, or else points at the help of `command`.
[[noreturn]] void reject_option(std::string_view option, std::string_view command);

}  // namespace reprise
