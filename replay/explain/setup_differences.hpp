// Compares the setup of two invocations.
#pragma once

#include <string_view>
#include <vector>

#include "replay/explain/comparison.hpp"

namespace reprise {

// Precedes a variable's name in SetupDifference::what.
constexpr std::string_view variable_prefix = "variable ";

// SetupDifference::left or right of a variable or setting that the run lacks.
constexpr const char* unset_value = "not set";

std::vector<SetupDifference> find_setup_differences(const RunSetup& left, const RunSetup& right);

}  // namespace reprise
