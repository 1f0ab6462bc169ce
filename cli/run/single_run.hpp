// One run with all that its flags ask for: what `run` and `record` have in common.
#pragma once

#include "cli/output/guest_output.hpp"
#include "cli/output/report_files.hpp"
#include "cli/run/run_flags.hpp"
#include "cli/run/schedule_session.hpp"
#include "cli/run/snapshots.hpp"
#include "replay/log/run_logger.hpp"

namespace reprise {

struct SingleRunFlags {
    RunFlags run;
    ScheduleFlags schedules;
    std::optional<std::string> log_file;
};

void add_single_run_flags(CommandLine& line, SingleRunFlags& flags);

class SingleRun {
public:
    // Throws an Error for a bad flag. It changes nothing on disk.
    SingleRun(const SingleRunFlags& flags, RunPurpose purpose);

    RunOptions& get_options() { return options_; }

    // Forwards the guest's output and prints how the run ended.
    RunResult run(StandardInput& input, std::vector<RunObserver*> observers);

    // Writes the log, the schedule and the summaries, and returns the exit status.
    int finish(const RunResult& result);

private:
    const SingleRunFlags& flags_;
    RunOptions options_;
    ScheduleSession schedules_;
    std::optional<Snapshots> snapshots_;
    OutputForwarder output_;
    std::optional<HostInputTracker> input_tracker_;
    std::optional<RunLogger> logger_;
    ReportFileGuard report_files_;
};

}  // namespace reprise
