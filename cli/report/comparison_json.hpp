// A comparison as `--verify-json` and `log-diff --json` write it.
#pragma once

#include <optional>
#include <string>

#include "replay/baseline/input_differences.hpp"
#include "replay/explain/comparison.hpp"

namespace reprise {

// `inputs` is for `log-diff`.
std::string format_comparison_json(const Comparison& comparison, const InputComparison* inputs = nullptr);

// With the verdict `no_result`. `end` is that of the only run, once there has been one.
std::string format_no_result_json(const RunSetup& setup, const std::optional<RunEnd>& end = {});

}  // namespace reprise
