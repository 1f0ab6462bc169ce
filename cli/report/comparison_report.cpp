#include "cli/report/comparison_report.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "cli/report/cause_text.hpp"
#include "cli/report/formatting.hpp"

namespace reprise {
namespace {

using Side = ReportLine::Side;

constexpr size_t output_lines_shown = 2;
constexpr size_t diff_lines_shown = 4;
constexpr size_t max_quoted_line_length = 200;
constexpr size_t max_quoted_command_length = 72;

ReportLine make_run_line(Side side, std::string_view text) {
    return {fmt::format("run {}  {}", side == Side::left ? 1 : 2, text), side};
}

void quote_lines(ReportSection& section, Side side, std::span<const std::string_view> lines) {
    for (std::string_view line : lines) {
        if (line.ends_with('\n')) line.remove_suffix(1);
        section.lines.push_back(make_run_line(side, truncate_text(line, max_quoted_line_length)));
    }
    if (lines.empty()) section.lines.push_back(make_run_line(side, "(nothing)"));
}

ReportSection make_events_section(const Divergence& divergence) {
    ReportSection section{.title = "Events"};
    for (const EventText& event : divergence.before)
        section.lines.push_back({"       " + format_event(event.index, event.thread, event.text)});
    const bool has_same_text =
        divergence.left && divergence.right && divergence.left->text == divergence.right->text;
    for (const Side side : {Side::left, Side::right}) {
        const std::optional<EventText>& event = side == Side::left ? divergence.left : divergence.right;
        std::string text = event ? format_event(event->index, event->thread, event->text) : "(already ended)";
        if (event && has_same_text) text += fmt::format("  (data {:08x})", event->digest >> 32);
        section.lines.push_back(make_run_line(side, text));
    }
    return section;
}

ReportSection make_output_section(const OutputDifference& difference, bool may_be_saved) {
    ReportSection section{
        .title = fmt::format("Standard {} first differs at line {}",
                             difference.stream == Stream::out ? "output" : "error", difference.line),
        .terminal_only = !may_be_saved};
    const std::vector<std::string_view> left = split_keeping_newlines(difference.left);
    const std::vector<std::string_view> right = split_keeping_newlines(difference.right);
    const bool next_differs = left.size() != right.size() || (left.size() > 1 && left[1] != right[1]);
    const size_t shown = next_differs ? output_lines_shown : 1;
    quote_lines(section, Side::left, std::span(left).first(std::min(left.size(), shown)));
    quote_lines(section, Side::right, std::span(right).first(std::min(right.size(), shown)));
    return section;
}

// Shows the first lines between the common prefix and the common suffix of the two versions.
ReportSection make_diff_section(const TextVersions& versions) {
    const std::vector<std::string_view> all_left = split_keeping_newlines(versions.left);
    const std::vector<std::string_view> all_right = split_keeping_newlines(versions.right);
    const auto [left_start, right_start] = std::ranges::mismatch(all_left, all_right);
    std::span<const std::string_view> left(left_start, all_left.end());
    std::span<const std::string_view> right(right_start, all_right.end());
    while (!left.empty() && !right.empty() && left.back() == right.back()) {
        left = left.first(left.size() - 1);
        right = right.first(right.size() - 1);
    }
    ReportSection section{.title = fmt::format("{} first differs at line {}", mark_literal(versions.path),
                                               left_start - all_left.begin() + 1)};
    quote_lines(section, Side::left, left.first(std::min(left.size(), diff_lines_shown)));
    quote_lines(section, Side::right, right.first(std::min(right.size(), diff_lines_shown)));
    return section;
}

// Leaves out the streams if their lines are quoted.
ReportSection make_outcome_section(const Comparison& comparison, bool output_is_quoted) {
    const RunEnd& left = comparison.runs[0].end;
    const RunEnd& right = comparison.runs[1].end;
    ReportSection section{.title = "Effect on the results"};
    if (left.ending != right.ending || left.status != right.status) {
        section.lines.push_back(
            {fmt::format("status: {}, then {}", format_exit_reason(left.ending, left.status),
                         format_exit_reason(right.ending, right.status))});
    }
    const auto compare = [&](std::string_view name, const OutputDigest& one, const OutputDigest& other) {
        if (one != other && !output_is_quoted)
            section.lines.push_back(
                {fmt::format("{} differs: {}", name, format_size_change(one.size, other.size))});
    };
    compare("standard output", left.out, right.out);
    compare("standard error", left.err, right.err);
    for (const std::string& path : comparison.differing_outputs)
        section.lines.push_back({"output file differs: " + path});
    if (section.lines.empty() && !output_is_quoted)
        section.lines.push_back({"the same status, output and files"});
    return section;
}

std::string format_change_line(const HostFileChange& file) {
    const std::string summary = summarize_change(file);
    return fmt::format("{} ({}{}{})", file.path, to_string(file.change), summary.empty() ? "" : ": ",
                       summary);
}

void explain_divergence(Report& report, const Comparison& comparison, const GuestContent& bytes) {
    CauseText cause_text = describe_causes(comparison);
    report.details = std::move(cause_text.details);
    report.advice = std::move(cause_text.advice);
    if (const std::optional<Divergence>& divergence = comparison.divergence) {
        const std::vector<ProcessSpan>& ancestry = divergence->ancestry;
        report.divergence_event = divergence->get_event().index;
        report.headline = fmt::format(
            "First divergence at event {}: {} {}.", report.divergence_event,
            ancestry.empty() ? "the command" : format_process_name(ancestry.front()), cause_text.action);
        if (!ancestry.empty()) report.divergence_process = ancestry.front().id;
        if (ancestry.size() > 1) report.details.push_back(describe_ancestors(ancestry));
        report.stack = divergence->stack;
        if (report.stack.empty()) {
            report.details.push_back(
                "For its stack, run the command again with " +
                mark_literal(fmt::format("--stacktrace-event {}", report.divergence_event)) + ".");
        }
        report.sections.push_back(make_events_section(*divergence));
    } else {
        const std::optional<HostFileChange>& file = comparison.causes.front().file;
        report.headline =
            file ? "All events match, but the final state of " + mark_literal(file->path) + " differs."
                 : "All events match, but the results of the runs differ.";
    }

    report.sections.emplace_back(make_outcome_section(comparison, false)).files_only = true;
    if (ReportSection outcome = make_outcome_section(comparison, !bytes.output.empty());
        !outcome.lines.empty())
        report.sections.emplace_back(std::move(outcome)).terminal_only = true;
    for (const OutputDifference& output : bytes.output)
        report.sections.push_back(make_output_section(output, bytes.may_be_saved));
    for (const TextVersions& versions : bytes.texts) report.sections.push_back(make_diff_section(versions));
    ReportSection others{.title = "Other host changes, not identified as causes"};
    for (const HostFileChange& file : comparison.other_changes)
        others.lines.push_back({format_change_line(file)});
    if (!others.lines.empty()) report.sections.push_back(std::move(others));
    for (const Cause& cause : comparison.causes) {
        if (!cause.file) continue;
        const std::string prefix = bytes.find_changing_run ? fmt::format("host input changed during run {}: ",
                                                                         bytes.find_changing_run(*cause.file))
                                                           : "";
        report.markers.push_back("HERMIT_HOST_INPUT_CHANGED " + prefix + format_change_line(*cause.file));
    }
}

void add_run_context(Report& report, const Comparison& comparison) {
    ReportSection setup{.title = "Settings that differ between the runs"};
    for (const SetupDifference& difference : comparison.setup_differences)
        setup.lines.push_back(
            {fmt::format("{}: {}, then {}", difference.what, difference.left, difference.right)});
    if (!setup.lines.empty()) report.sections.push_back(std::move(setup));

    if (const size_t count = comparison.count_forced_preemptions(); count != 0)
        report.details.push_back(fmt::format(
            "Forced preemptions: {}. Their positions depend on real time, so another invocation may differ.",
            count));

    ReportSection uncontrolled{.title = "Uncontrolled inputs", .files_only = !comparison.has_diverged()};
    for (const std::string& source : comparison.uncontrolled) uncontrolled.lines.push_back({source});
    if (!uncontrolled.lines.empty()) report.sections.push_back(std::move(uncontrolled));

    const auto& [left, right] = comparison.runs;
    if (left.end.has_passed() != right.end.has_passed())
        report.failed_side = left.end.has_passed() ? Side::right : Side::left;
    for (const RunSummary& run : comparison.runs) {
        report.timelines.push_back(
            {fmt::format("Run {}: {} events, {}", report.timelines.size() + 1, run.end.events,
                         format_exit_reason(run.end.ending, run.end.status)),
             run.processes, run.end.events});
    }
}

}  // namespace

RichText format_process_name(const ProcessSpan& process) {
    // A process that sets its title overwrites its arguments with zeros.
    std::span<const std::string> command = process.command;
    while (command.size() > 1 && command.back().empty()) command = command.first(command.size() - 1);
    const std::string text = shell_join(command);
    if (text.size() <= max_quoted_command_length) return mark_literal(text);
    // The last argument usually names the script or the test.
    const std::string last_argument = shell_quote(command.back());
    if (last_argument.size() > max_quoted_command_length / 2)
        return mark_literal(truncate_text(text, max_quoted_command_length));
    return mark_literal(truncate_text(text, max_quoted_command_length - last_argument.size()) + " " +
                        last_argument);
}

RichText describe_ancestors(std::span<const ProcessSpan> ancestry) {
    RichText text;
    for (const ProcessSpan& ancestor : ancestry.subspan(1))
        text += (text.empty() ? "Started by " : ", under ") + format_process_name(ancestor);
    return text + ".";
}

Report make_report(const Comparison& comparison, const GuestContent& bytes) {
    Report report = make_no_result_report(comparison.runs[1].setup.command, "");
    if (comparison.has_diverged()) {
        report.tone = Report::Tone::bad;
        report.verdict = "Failure: nondeterministic.";
        explain_divergence(report, comparison, bytes);
    } else if (comparison.verdict == Verdict::matched) {
        report.tone = Report::Tone::good;
        report.verdict = "Success: deterministic. Determinism verified.";
        const RunEnd& end = comparison.runs[1].end;
        report.headline = fmt::format("Both runs had the same {} events, output, files and status ({}).",
                                      end.events, format_exit_reason(end.ending, end.status));
    } else {
        const size_t run = comparison.runs[1].end.is_truncated() ? 1 : 0;
        const RunEnd& end = comparison.runs.at(run).end;
        report.headline = fmt::format(
            "Run {} was terminated ({}) before any divergence.", run + 1,
            end.output_closed ? "its output pipe was closed" : format_exit_reason(end.ending, end.status));
    }
    add_run_context(report, comparison);
    return report;
}

}  // namespace reprise
