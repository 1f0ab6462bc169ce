// The runs of one analysis. Each starts from the same disk, and is undone.
#pragma once

#include <map>

#include "detcore/api/factor.hpp"
#include "detcore/external/caught_signals.hpp"
#include "detcore/run.hpp"
#include "replay/analyze/baseline_profile.hpp"
#include "replay/analyze/failure_target.hpp"
#include "replay/analyze/junit.hpp"
#include "replay/analyze/output_tree.hpp"
#include "replay/undo/journal.hpp"

namespace reprise {

// How a run differs from the baseline, which uses only the user's options.
struct Variation {
    std::map<Factor, uint64_t> seeds;
    std::vector<Switch> switches;
    std::optional<Epoch> epoch;                            // replaces the seed of `clock`
    std::optional<std::vector<Computation>> computations;  // replaces the seed of `cpu_speed`
    std::vector<std::string> tests;                        // to select; by default those of the baseline

    bool varies_schedule() const { return seeds.contains(Factor::schedule) || !switches.empty(); }
};

// Among a suite's results, this stands for the run itself, and fails if it reported no test.
constexpr const char* whole_run_test = "(the run ends without test results)";

struct Trial {
    bool fails = false;
    RunResult result;
    std::array<std::vector<std::string>, 2> last_lines;  // by Stream
    TestResults tests;                                   // with FailureTarget::junit_pattern
    std::vector<std::string> different_paths;            // with FailureTarget::output_path
};

// Thrown for a run with no usable outcome: it was refused or interrupted, or never started.
struct TrialsStopped {
    RunResult result;
};

struct TimeLimitReached {};

// What all the TrialRunners of one invocation share.
struct TrialContext {
    using Clock = std::chrono::steady_clock;

    StandardInput* input;  // must keep what it reads
    // Called with the run number before each run; may return an observer for it.
    std::function<RunObserver*(uint64_t)> on_run;
    std::optional<Clock::time_point> deadline;
    double max_slowdown = 20;
    bool is_speculative = false;  // other runs are in progress, so a run throws before it changes a file

    uint64_t run_count = 0;
    std::map<std::string, std::string> undo_conflicts;  // reasons by path
    // Also held between runs, so that no signal arrives between a run and its undo.
    CaughtSignals caught_signals;

    // Throws TrialsStopped or TimeLimitReached.
    void check_for_stop() const;
};

class TrialRunner {
public:
    TrialRunner(RunOptions baseline_options, std::vector<std::string> tests, FailureTarget target,
                TrialContext& context);

    // A runner of the same suite whose outcome is that of `test`, and which runs only `tests` if any are
    // given.
    TrialRunner focus_on(const std::string& test, std::vector<std::string> tests) const;

    // Must be called first; other runs are compared with it. If it fails, it is repeated with the measured
    // time of its computations, and keeps that time if it then does better.
    Trial run_baseline();

    // The unscaled computations of that seed of `cpu_speed`.
    std::vector<Computation> get_computations(uint64_t seed) const;

    // The same run, described without reference to the baseline's profile, as `reprise run` needs it.
    Variation resolve(Variation variation) const;

    RunOptions make_options(const Variation& variation) const;
    Trial run(RunOptions options, RunObserver* observer = nullptr);

    // For a run that a report may show. The others spare the stacks of a deadlock, which cost many runs.
    Trial run(const Variation& variation);

    // Whether the outcome differs from the baseline's.
    bool flips_outcome(const Trial& trial) const { return trial.fails != baseline_fails_; }
    bool flips_outcome(const Variation& variation) { return flips_outcome(run(make_options(variation))); }

    // In place of run_baseline(), for a runner that has the same baseline run as the one that it came from.
    void set_baseline_fails(bool fails) { baseline_fails_ = fails; }

    const BaselineProfile& get_profile() const { return profile_; }
    bool charges_computation() const { return charges_computation_; }
    const FailureTarget& get_target() const { return target_; }
    TrialContext& get_context() const { return *context_; }

    // The timeout used to detect hangs, if any run has hung.
    std::optional<std::chrono::nanoseconds> get_hang_timeout() const {
        return has_hung_ ? hang_timeout_ : std::nullopt;
    }

private:
    Trial run_and_undo(RunOptions options, RunObserver* observer);
    void read_outputs(Trial& trial, const std::optional<JunitFiles>& junit_files);
    void undo(UndoJournal& journal);

    RunOptions baseline_options_;
    std::vector<std::string> tests_;
    FailureTarget target_;
    TrialContext* context_;
    BaselineProfile profile_;
    std::optional<OutputTree> baseline_output_;
    bool baseline_fails_ = false;
    bool charges_computation_ = false;
    std::optional<std::chrono::nanoseconds> hang_timeout_;
    bool has_hung_ = false;
};

}  // namespace reprise
