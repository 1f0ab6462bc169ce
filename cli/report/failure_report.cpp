#include "cli/report/failure_report.hpp"

#include <fmt/format.h>
#include <sys/wait.h>

#include "base/fields.hpp"
#include "base/text.hpp"
#include "cli/report/comparison_report.hpp"
#include "cli/report/formatting.hpp"
#include "cli/report/input_report.hpp"

namespace reprise {
namespace {

RichText describe_failing_process(const InputProfile& run) {
    if (run.failure.ancestry.empty()) return "The command did not start.";
    const ProcessSpan& process = run.failure.ancestry.front();
    const RichText name = fmt::format("{} (process {})", format_process_name(process), value(process.id));
    if (run.ending != ExitReason::finished || !process.status)
        return fmt::format("The last active process was {}.", name);
    const int status = *process.status;
    return fmt::format("{} {} at event {}.", name,
                       WIFSIGNALED(status) ? "was killed by " + get_signal_name(WTERMSIG(status))
                                           : fmt::format("exited with status {}", WEXITSTATUS(status)),
                       run.failure.event);
}

ReportSection make_commands_section(const RecordedFailure& failure) {
    const std::string file = shell_quote(failure.recording_name);
    ReportSection section{.title = "To replay and debug the run", .lines = {{"reprise replay " + file}}};
    if (const auto& ancestry = failure.run.failure.ancestry; !ancestry.empty())
        section.lines.push_back(
            {failure.crash_stack.empty()
                 ? fmt::format("reprise replay --gdb --process {} {}", value(ancestry.front().id), file)
                 : fmt::format("reprise replay --gdb --goto {} {}", failure.run.failure.event, file)});
    return section;
}

}  // namespace

Report make_failure_report(const RecordedFailure& failure) {
    const InputProfile& run = failure.run;
    Report report{.tone = Report::Tone::bad,
                  .verdict = fmt::format("Failed: {}.", format_exit_reason(run.ending, run.status)),
                  .command = run.setup.command,
                  .headline = describe_failing_process(run),
                  .stack = failure.crash_stack};
    if (run.failure.ancestry.size() > 1) report.details.push_back(describe_ancestors(run.failure.ancestry));
    if (!failure.message.empty()) {
        ReportSection& section = report.sections.emplace_back(ReportSection{"Why the run ended"});
        for (std::string_view rest = failure.message; !rest.empty();)
            section.lines.push_back({std::string(take_until(rest, '\n'))});
    }
    if (failure.baseline) {
        const std::string date = format_timestamp(failure.baseline->setup.epoch_nanoseconds / second, 0);
        add_input_sections(report, compare_inputs(*failure.baseline, run),
                           "Changed since the passing run of " + date);
    } else {
        report.details.emplace_back("There is no baseline of a passing run to compare its inputs with.");
    }
    report.sections.push_back(make_commands_section(failure));
    return report;
}

}  // namespace reprise
