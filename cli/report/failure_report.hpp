// The report of `record --report`: how the run failed, what changed since the baseline, and how to debug it.
#pragma once

#include <optional>
#include <string>

#include "cli/report/report.hpp"
#include "replay/baseline/input_profile.hpp"

namespace reprise {

struct RecordedFailure {
    InputProfile run;
    std::optional<InputProfile> baseline;
    std::string message;  // as in RunResult
    Stack crash_stack;
    std::string recording_name;
};

Report make_failure_report(const RecordedFailure& failure);

}  // namespace reprise
