// The environment variables that a guest starts with.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace reprise {

// NAME=VALUE entries.
using Environment = std::vector<std::string>;

enum class BaseEnvironment : uint8_t {
    empty,
    minimal,   // the caller's PATH, HOME and USER; LANG=C.UTF-8 and TZ=UTC
    host,      // all of the caller's
    filtered,  // the caller's, except credentials and those that only describe the invocation
};

// Sorted, so that the order in which a shell exported its variables is no input to a run.
Environment base_environment(BaseEnvironment base);

// The names of the caller's variables that `environment` lacks, sorted.
std::vector<std::string> find_withheld_variables(const Environment& environment);

std::optional<std::string_view> find_variable(const Environment& environment, std::string_view name);
void set_variable(Environment& environment, std::string_view name, std::string_view value);

// The argument of -e: NAME=VALUE, or NAME for the caller's value, which must exist.
void assign_variable(Environment& environment, std::string_view assignment);

}  // namespace reprise
