#include "cli/commands/verify_command.hpp"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/files.hpp"
#include "cli/arguments/default_epoch.hpp"
#include "cli/output/exit_status.hpp"
#include "cli/output/report_files.hpp"
#include "cli/output/undo_messages.hpp"
#include "cli/report/comparison_json.hpp"
#include "cli/report/comparison_report.hpp"
#include "cli/report/formatting.hpp"
#include "cli/report/progress.hpp"
#include "cli/run/snapshots.hpp"
#include "cli/run/stack_printer.hpp"
#include "cli/run/summary.hpp"
#include "cli/run/verified_output.hpp"
#include "detcore/api/caller_descriptors.hpp"
#include "replay/verify/change_time.hpp"
#include "replay/verify/log_pair.hpp"

namespace reprise {
namespace {

// Nothing else on disk changes until the options are validated, but a usage error must not leave a stale
// passing verdict.
void invalidate_old_verdict(const std::string& json_file) {
    struct stat status{};
    if (::stat(json_file.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return;
    const std::string old = try_read_file(json_file).value_or("");
    if (old.contains("\"verdict\"") || old.contains("\"verified\""))
        replace_file(json_file, format_no_result_json({}));
}

RunOptions make_checked_options(const RunFlags& run_flags, const VerifyFlags& flags,
                                const std::optional<std::string>& log_file) {
    if (flags.json) invalidate_old_verdict(*flags.json);
    RunOptions options = make_run_options(run_flags, RunPurpose::run);
    options.caller_descriptors = std::make_shared<CallerDescriptors>(true);
    claim_report_file(options, "--verify-json", flags.json);
    claim_report_file(options, "--report", flags.report);
    claim_report_file(options, "--log-file", log_file);
    return options;
}

void copy_log(const std::string& from, const std::string& to) {
    const UniqueFd source = open_file(from, O_RDONLY);
    const UniqueFd copy = open_file(to, O_WRONLY | O_CREAT | O_TRUNC);
    while (const ssize_t sent = ::sendfile(copy.get(), source.get(), nullptr, size_t{1} << 30)) {
        if (sent < 0) fail_errno("cannot write {}", to);
    }
}

// A first run that finished is the only one if its status is not allowed, or if it cannot be undone.
bool is_status_disallowed(const Verification& verification) {
    return !verification.comparison && verification.result.exit_reason == ExitReason::finished;
}

Report make_verification_report(const Verification& verification, const RunFlags& run_flags,
                                const VerifyFlags& flags) {
    if (verification.comparison)
        return make_report(*verification.comparison, {verification.output_differences, verification.texts,
                                                      flags.show_content, [&](const HostFileChange& file) {
                                                          return find_changing_run(file, verification);
                                                      }});
    if (!verification.undo_conflicts.empty())
        return make_no_result_report(
            run_flags.command,
            "Another process uses or has written files that the command changed. The first run was "
            "not undone, so the second run was skipped.");
    const std::string ending =
        format_exit_reason(verification.result.exit_reason, verification.result.status);
    return make_no_result_report(
        run_flags.command,
        is_status_disallowed(verification)
            ? fmt::format("The first run ended with {}, which {} does not allow.", ending,
                          mark_literal("--verify-allow"))
            : fmt::format("The first run did not finish ({}), so the second run was skipped.", ending));
}

std::string format_verification_json(const Verification& verification, const RunOptions& options) {
    if (verification.comparison) return format_comparison_json(*verification.comparison);
    const RunResult& result = verification.result;
    return format_no_result_json(make_run_setup(options), RunEnd{.ending = result.exit_reason,
                                                                 .status = result.status,
                                                                 .uncontrolled = result.uncontrolled,
                                                                 .schedule = result.schedule});
}

int get_verification_status(const Verification& verification, const VerifyFlags& flags) {
    if (is_status_disallowed(verification)) return exit_status::internal_error;
    if (verification.comparison && verification.comparison->has_diverged())
        return flags.warns ? get_exit_status(verification.result) : exit_status::divergence;
    if (verification.comparison && verification.comparison->runs[0].end.ending == ExitReason::timeout &&
        !verification.comparison->runs[1].end.is_truncated())
        return exit_status::timeout;
    return get_exit_status(verification.result);
}

Verification verify_and_show(const RunOptions& options, ScheduleSession& schedules,
                             ReportFileGuard& report_files, VerifyOptions verify_options) {
    ProgressLine progress;
    VerifiedOutput output(progress);
    StackPrinter stacks(options.stack_events);
    if (!options.stack_events.empty()) progress.stop();
    verify_options.observers = [&](int run) {
        report_files.hold_open(options);
        progress.set_stage(fmt::format("run {} of 2", run));
        std::vector<RunObserver*> observers = schedules.make_observers();
        observers.push_back(&progress);
        if (run == 1) observers.push_back(&stacks);
        return observers;
    };
    verify_options.output_files = find_output_files;
    StandardInput input(STDIN_FILENO, true);
    Verification verification = verify(options, verify_options, input, output);
    progress.stop();
    output.end_line();
    stacks.print_missed_events(verification.result.event_count);
    return verification;
}

}  // namespace

void add_verify_flags(CommandLine& command_line, VerifyFlags& flags) {
    command_line.begin_group("Verification");
    command_line.add_flag("--verify", flags.verify,
                          "Run twice, undoing the first run; compare, and explain a difference");
    command_line.add_flag("--verify-warn", flags.warns, "Report a divergence, but exit as the command did");
    command_line.add_path_option("--verify-json", "FILE", flags.json,
                                 "Write the verdict and its causes as JSON");
    command_line.add_choice("--verify-allow", {"success", "failure", "both"}, flags.allowed,
                            "Exit statuses that can be verified (default both)");
    command_line.add_flag("--keep-logs", flags.keep_logs, "Keep both runs' logs even if they match");
    command_line.add_path_option("--verify-log-dir", "DIR", flags.log_directory,
                                 "Keep both runs' logs in this directory");
    add_report_option(command_line, flags.report);
    command_line.add_flag("--show-content", flags.show_content,
                          "Show a short diff of each changed text file, also in reports");
    for (const char* name : {"--verify-warn", "--verify-json", "--verify-allow", "--keep-logs",
                             "--verify-log-dir", "--report", "--show-content"})
        command_line.add_dependency(name, "--verify");
}

int verify_command(const SingleRunFlags& single, const VerifyFlags& flags) {
    const auto& [run_flags, schedule_flags, log_file] = single;
    RunOptions options = make_checked_options(run_flags, flags, log_file);
    ScheduleSession schedules(schedule_flags, options);
    if (needs_placeholder(flags.json))
        replace_file(*flags.json, format_no_result_json(make_run_setup(options)));
    if (needs_placeholder(flags.report))
        save_report(make_no_result_report(run_flags.command, "The verification did not complete."),
                    *flags.report);
    Snapshots snapshots(run_flags.snapshots, options);
    LogPair logs(flags.log_directory);
    if (options.has_external_access())
        print_message("the command's network requests are sent twice; only file changes are undone");

    ReportFileGuard report_files;
    using KeepText = ContentHasher::KeepText;
    const Verification verification = verify_and_show(
        options, schedules, report_files,
        {.allowed = flags.allowed,
         .logs = logs.files(),
         .inputs = {.log_file = run_flags.host_input_log,
                    .snapshots = snapshots.get_all(),
                    .hasher =
                        std::make_shared<ContentHasher>(flags.show_content ? KeepText::yes : KeepText::no)},
         .keep_text = flags.show_content});
    snapshots.write_back();
    report_files.restore();

    const bool ran_twice = verification.comparison.has_value();
    const bool keeps_logs =
        flags.keep_logs || flags.log_directory || (ran_twice && verification.comparison->has_diverged());
    if (keeps_logs) logs.keep(ran_twice ? 2 : 1);

    print_exit_messages(verification.result);
    tell_withheld_variables(verification.result, options);
    print_timing_hint(verification.result, options);
    print_repeat_flags(options, verification.result);
    print_undo_conflicts(verification.undo_conflicts);
    print_undo_conflicts(verification.left_alone);
    const std::vector<HostInputChange> changes = schedules.finish(verification.result, *verification.inputs);
    if (run_flags.summary || run_flags.summary_json)
        write_summaries(run_flags, options.timing, verification.result, verification.inputs->get_inputs(),
                        changes);
    Report report = make_verification_report(verification, run_flags, flags);
    if (ran_twice && options.timing == Timing::real)
        report.details.emplace_back(
            "Timing was real: run 2 was given run 1's timing (clock values, preemption points and process "
            "order), so another invocation may differ.");
    if (keeps_logs) {
        ReportSection& section = report.sections.emplace_back(
            ReportSection{"Logs, for " + mark_literal("reprise log-diff"), {{logs.files()[0]}}});
        if (ran_twice) section.lines.push_back({logs.files()[1]});
    }
    print_report(report);
    if (flags.json) replace_file(*flags.json, format_verification_json(verification, options));
    if (flags.report) save_report(report, *flags.report);
    if (log_file) copy_log(logs.files()[ran_twice ? 1 : 0], *log_file);
    wait_for_file_times(options, verification.result);
    return schedules.adjust_exit_status(get_verification_status(verification, flags));
}

}  // namespace reprise
