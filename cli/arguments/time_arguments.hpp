// Parses timestamps and durations in option values.
#pragma once

#include <string_view>

#include "detcore/api/run_options.hpp"

namespace reprise {

// RFC 3339, or `now`. An Error starts with `subject`.
Epoch parse_epoch(std::string_view text, std::string_view subject = "--epoch");

// More than zero, such as 30 or 0.5. An Error starts with `subject`.
std::chrono::nanoseconds parse_seconds(std::string_view text, std::string_view subject);

}  // namespace reprise
