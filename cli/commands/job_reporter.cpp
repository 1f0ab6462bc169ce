#include "cli/commands/job_reporter.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "base/files.hpp"
#include "cli/commands/verify_command.hpp"
#include "cli/output/exit_status.hpp"
#include "cli/output/undo_messages.hpp"
#include "cli/report/failure_report.hpp"
#include "replay/baseline/baseline_file.hpp"
#include "replay/baseline/saved_run.hpp"
#include "replay/recording/recorder.hpp"
#include "replay/recording/replayer.hpp"

namespace reprise {
namespace {

// A cache may return a damaged baseline, or one of a newer release. Neither may fail the job.
std::optional<InputProfile> read_cached_baseline(const std::string& file) {
    const std::string bytes = try_read_file(file).value_or("");
    if (bytes.empty()) return std::nullopt;
    if (!baseline_format.magic.starts_with(bytes.substr(0, baseline_format.magic.size())))
        fail("--baseline: {} is not a baseline, and a passing run would overwrite it", file);
    try {
        return read_baseline(file);
    } catch (const Error& error) {
        print_message(fmt::format("the baseline is ignored: {}", error.what()));
        return std::nullopt;
    }
}

// Ends a replay at one event, and keeps its stack.
class StackCapture : public RunObserver {
public:
    explicit StackCapture(uint64_t event) : event_(event) {}

    Subscriptions get_subscriptions() const override { return {}; }
    void on_stack(const Event& event, const Stack& stack) override {
        if (event.index != event_) return;
        stack_ = stack;
        throw RunEnded{ExitReason::interrupted, {}};
    }
    const Stack& get_stack() const { return stack_; }

private:
    uint64_t event_;
    Stack stack_;
};

// A live run cannot know that a signal will be fatal, so a replay gets the stack. It has no side effects.
Stack find_crash_stack(const FailurePoint& failure, const std::string& recording_path) try {
    if (failure.ancestry.empty() || !is_crash_status(failure.ancestry.front().status.value_or(0))) return {};
    StackCapture capture(failure.event);
    replay(Recording(recording_path, UINT64_MAX), {.stack_events = {failure.event}}, capture);
    return capture.get_stack();
} catch (const Error& error) {
    print_message(fmt::format("cannot get the stack of the crash: {}", error.what()));
    return {};
}

}  // namespace

void add_job_flags(CommandLine& command_line, JobFlags& flags) {
    command_line.begin_group("CI jobs");
    command_line.add_path_option("--baseline", "FILE", flags.baseline,
                                 "Save a passing run's input digests; compare a failing run with them");
    add_report_option(command_line, flags.report);
    add_report_option(command_line, flags.rerun_report, "--rerun-report",
                      "Undo a failing run, verify the command from the starting files, and report that");
}

JobReporter::JobReporter(const JobFlags& flags, const SingleRunFlags& run_flags, RunOptions& options)
    : flags_(flags), run_flags_(run_flags), options_(options) {
    claim_report_file(options, "--baseline", flags.baseline);
    claim_report_file(options, "--report", flags.report);
    claim_report_file(options, "--rerun-report", flags.rerun_report);
    if (flags.baseline) baseline_ = read_cached_baseline(*flags.baseline);
    if (!flags.rerun_report) return;
    if (!run_flags.run.snapshots.empty())
        fail("--rerun-report conflicts with --snapshot, whose write-back cannot be undone");
    journal_.emplace();
    options.will_be_undone = [this](const RunResult& result) { return can_rerun(result); };
}

std::vector<RunObserver*> JobReporter::get_observers() {
    return journal_ ? std::vector<RunObserver*>{&*journal_} : std::vector<RunObserver*>();
}

void JobReporter::finish(const RunResult& result, const std::string& recording_path,
                         const std::string& recording_name) try {
    for (const std::string& file : options_.report_files) create_parent_directories(file);
    if (get_exit_status(result) != 0) {
        if (needs_recording()) report_failure(result, recording_path, recording_name);
        if (can_rerun(result)) return rerun();
        if (!journal_) return;
        print_undo_conflicts(journal_->find_conflicts());
        print_message("the command was not rerun, because its run did not finish or cannot be undone");
        return;
    }
    if (flags_.baseline) write_baseline(*flags_.baseline, SavedRun(recording_path).read_profile(), baseline_);
    if (flags_.report)
        save_report({.tone = Report::Tone::good,
                     .verdict = "Passed.",
                     .command = options_.session.command,
                     .headline = "The command exited with status 0."},
                    *flags_.report);
} catch (const Error& error) {
    print_message(error.what());
}

void JobReporter::report_failure(const RunResult& result, const std::string& recording_path,
                                 const std::string& recording_name) {
    // The report is read wherever the recording is downloaded to.
    RecordedFailure failure{.run = SavedRun(recording_path).read_profile(),
                            .baseline = std::move(baseline_),
                            .message = result.message,
                            .recording_name = std::filesystem::path(recording_name).filename()};
    if (!result.interrupted_after)
        failure.crash_stack = find_crash_stack(failure.run.failure, recording_path);
    const Report report = make_failure_report(failure);
    print_report(report);
    if (flags_.report) save_report(report, *flags_.report);
}

bool JobReporter::can_rerun(const RunResult& result) {
    return journal_ && result.exit_reason == ExitReason::finished && result.status != 0 &&
           journal_->find_conflicts().empty();
}

void JobReporter::rerun() {
    print_undo_conflicts(journal_.value().undo());
    journal_.reset();
    print_message("the failed run was undone; verifying the command from the starting files");
    SingleRunFlags rerun_flags{.run = run_flags_.run};
    rerun_flags.run.timing = options_.timing;
    rerun_flags.run.host_input_log.reset();
    rerun_flags.run.summary_json.reset();
    const int status =
        verify_command(rerun_flags, {.verify = true, .warns = true, .report = flags_.rerun_report});
    print_message(fmt::format("the rerun exited with status {}", status));
}

}  // namespace reprise
