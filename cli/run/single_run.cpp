#include "cli/run/single_run.hpp"

#include "cli/output/exit_status.hpp"
#include "cli/run/stack_printer.hpp"
#include "cli/run/summary.hpp"
#include "detcore/run.hpp"

namespace reprise {

void add_single_run_flags(CommandLine& line, SingleRunFlags& flags) {
    add_run_flags(line, flags.run);
    line.add_path_option("--log-file", "FILE", flags.log_file, "Write the run's log, for `reprise log-diff`");
    add_schedule_flags(line, flags.schedules);
}

SingleRun::SingleRun(const SingleRunFlags& flags, RunPurpose purpose)
    : flags_(flags), options_(make_run_options(flags.run, purpose)), schedules_(flags.schedules, options_) {
    claim_report_file(options_, "--log-file", flags.log_file);
}

RunResult SingleRun::run(StandardInput& input, std::vector<RunObserver*> observers) {
    const RunFlags& flags = flags_.run;
    Snapshots& snapshots = snapshots_.emplace(flags.snapshots, options_);

    StackPrinter stacks(flags.stack_events);
    observers.insert(observers.end(), {&output_, &stacks});
    if (flags_.log_file || flags.host_input_log || flags.summary || flags.summary_json ||
        schedules_.is_enabled())
        observers.insert(observers.begin(), &input_tracker_.emplace(HostInputTracker::Options{
                                                .log_file = flags.host_input_log,
                                                .snapshots = snapshots.get_all(),
                                                .report_files = options_.report_files}));
    if (flags_.log_file) observers.push_back(&logger_.emplace(*flags_.log_file, options_));
    for (RunObserver* observer : schedules_.make_observers()) observers.push_back(observer);
    report_files_.hold_open(options_);

    RunResult result = reprise::run(options_, input, observers);
    snapshots.write_back();
    print_exit_messages(result);
    tell_withheld_variables(result, options_);
    print_timing_hint(result, options_);
    stacks.print_missed_events(result.event_count);
    return result;
}

int SingleRun::finish(const RunResult& result) {
    if (input_tracker_) {
        input_tracker_->finish();
        if (logger_) logger_->finish(result, *input_tracker_, output_.is_output_closed());
        report_files_.restore();
        const std::vector<HostInputChange> changes = schedules_.finish(result, *input_tracker_);
        write_summaries(flags_.run, options_.timing, result, input_tracker_->get_inputs(), changes);
    }
    return schedules_.adjust_exit_status(get_exit_status(result));
}

}  // namespace reprise
