// A failure, the variation that reproduces it, and as much of its cause as is known so far.
#pragma once

#include "replay/analyze/race.hpp"

namespace reprise {

struct Finding {
    enum class Verdict : uint8_t {
        none_failed,
        all_failed,    // so far
        unexplained,   // some runs fail, and the cause has not been narrowed down
        flaky,         // because of `factor`
        unrepeatable,  // the same variation both failed and passed
    };

    Verdict verdict = Verdict::none_failed;
    bool baseline_fails = false;
    std::optional<uint64_t> failing_seed;

    Variation flipping;  // whose outcome differs from the baseline's
    Variation failing;   // resolved; it fails at every stage of the analysis
    Trial failure;
    std::optional<std::chrono::nanoseconds> hang_timeout;

    std::optional<Factor> factor;
    RunOptions flipping_options;  // has the value of the factor
    std::vector<CriticalEvent> events;
    std::optional<ExpiredTimeout> timeout;

    // For `schedule`, as in Race.
    size_t initial_switch_count = 0;
    std::vector<AppliedSwitch> switches;
    int64_t delay = 0;

    // For `cpu_speed`, as in Slowdown.
    double slowdown = 1;
    int64_t computation_time = 0;

    // For `test_order`: the tests that make this one fail by running before it, or that it needs before it.
    std::vector<std::string> polluters;
    std::vector<std::string> prerequisites;

    // Call with a run of `variation` that failed.
    void set_failure(const TrialRunner& trials, const Variation& variation, Trial trial) {
        failing = trials.resolve(variation);
        failure = std::move(trial);
        hang_timeout = trials.get_hang_timeout();
    }
};

}  // namespace reprise
