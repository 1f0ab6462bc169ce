#include "cli/report/analysis_report.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "base/text.hpp"
#include "cli/report/finding_text.hpp"
#include "cli/report/formatting.hpp"

namespace reprise {
namespace {

using FindingVerdict = Finding::Verdict;

std::string format_count(uint64_t count, std::string_view singular, std::string_view plural) {
    return fmt::format("{} {}", count, count == 1 ? singular : plural);
}

std::string format_tried_seeds(const Analysis& analysis, const SearchOptions& search) {
    const uint64_t first = search.seeds.first;
    if (analysis.seeds_tried == 0) return "no seed";
    if (analysis.seeds_tried == 1) return fmt::format("seed {}", first);
    return fmt::format("seeds {} to {}", first, first + analysis.seeds_tried - 1);
}

std::string format_failure_status(const Finding& finding) {
    return format_exit_reason(finding.failure.result.exit_reason, finding.failure.result.status);
}

void add_text_section(Report& report, RichText title, std::ranges::input_range auto&& lines,
                      bool is_guest_output = false) {
    ReportSection section{.title = std::move(title), .terminal_only = is_guest_output};
    for (const auto& line : lines) section.lines.push_back({std::string(line)});
    if (!section.lines.empty()) report.sections.push_back(std::move(section));
}

void add_repro_command(Report& report, const Finding& finding, const AnalysisContext& context,
                       RichText title) {
    report.sections.push_back({std::move(title), {{posix_shell_join(context.make_repro_command(finding))}}});
}

// The whole stack goes to files, and one line of it to the terminal.
void add_critical_event(Report& report, const CriticalEvent& event, Factor factor) {
    constexpr size_t max_command_length = 100;
    const RichText title =
        fmt::format("{}: thread {} of {}, {} event {}", get_role_label(event, factor), value(event.thread),
                    mark_literal(truncate_text(shell_join(event.command), max_command_length)),
                    event.call.empty() ? "in user code after" : "at", event.index);
    ReportSection brief{.title = title, .terminal_only = true};
    ReportSection full{.title = title, .files_only = true};
    if (!event.call.empty() || !event.resource.empty())
        brief.lines = full.lines = {{event.call.empty() ? "accesses " + event.resource : event.call}};
    if (!event.stack.empty()) brief.lines.push_back({format_stack_line(event.stack)});
    for (const std::string& line : format_stack_lines(event.stack)) full.lines.push_back({line});
    report.sections.push_back(std::move(brief));
    report.sections.push_back(std::move(full));
}

void add_critical_events(Report& report, const Finding& finding) {
    if (finding.verdict != FindingVerdict::flaky || !finding.factor) return;
    for (const CriticalEvent& event : finding.events) add_critical_event(report, event, *finding.factor);
    if (finding.timeout) add_critical_event(report, finding.timeout->event, *finding.factor);
    if (finding.switches.size() > 1)
        add_text_section(report, "Switches",
                         finding.switches | std::views::transform([](const AppliedSwitch& made) {
                             return to_text(made.change) + " " + format_stack_line(made.stack);
                         }));
}

RichText describe_finding(const Finding& finding, std::string_view subject) {
    if (finding.verdict == FindingVerdict::flaky) return describe_cause(finding, subject);
    if (finding.verdict == FindingVerdict::unrepeatable)
        return fmt::format(
            "{} in one run but not in another with the same seeds, so it depends on an external "
            "input, which {} can identify.",
            subject, mark_literal("reprise run --verify"));
    return fmt::format("{} {}; the cause was not narrowed down.", subject,
                       finding.baseline_fails
                           ? "by default, but not with every seed"
                           : fmt::format("with seed {}", finding.failing_seed.value_or(0)));
}

void add_failing_output(Report& report, const Trial& failure) {
    add_text_section(report, "Differs from the baseline run's", failure.different_paths);
    add_text_section(
        report, "The failing run",
        split_keeping_newlines(failure.result.message) |
            std::views::transform([](std::string_view line) { return line.substr(0, line.find('\n')); }));
    add_text_section(report, "Last lines of its stdout", failure.last_lines[0], true);
    add_text_section(report, "Last lines of its stderr", failure.last_lines[1], true);
}

void add_finding(Report& report, const Analysis& analysis, const AnalysisContext& context) {
    const Finding& finding = analysis.finding;
    const std::string_view label = context.target.output_path ? "Not reproducible" : "Flaky";
    if (finding.verdict == FindingVerdict::all_failed) {
        report.verdict = context.progress == AnalysisContext::Progress::complete ? "It always fails."
                                                                                 : "The baseline run fails.";
        report.headline =
            fmt::format("Every run failed: the baseline run ({}) and {}.", format_failure_status(finding),
                        format_tried_seeds(analysis, context.search));
    } else {
        report.verdict =
            finding.verdict == FindingVerdict::unrepeatable ? fmt::format("{}, but not by any seed.", label)
            : finding.factor ? fmt::format("{}: it depends on {}.", label, get_factor_name(*finding.factor))
                             : fmt::format("{}.", label);
        report.headline =
            describe_finding(finding, context.target.output_path ? "The output differs" : "It fails");
    }
    add_repro_command(
        report, finding, context,
        finding.verdict == FindingVerdict::unrepeatable ? "The run that failed" : "To reproduce");
    add_critical_events(report, finding);
    add_failing_output(report, finding.failure);
}

void add_tests(Report& report, const Analysis& analysis, const AnalysisContext& context) {
    report.verdict = fmt::format("Flaky: {} of {}.", analysis.tests.size(),
                                 format_count(analysis.test_count, "test", "tests"));
    report.headline = fmt::format("Their results vary among the baseline run and {}.",
                                  format_tried_seeds(analysis, context.search));
    for (const TestFinding& test : analysis.tests) {
        const auto result = test.failure.tests.find(test.name);
        const bool has_location =
            result != test.failure.tests.end() && !result->second.failure_location.empty();
        const std::string subject =
            has_location ? "It fails at " + mark_literal(result->second.failure_location) : "It fails";
        add_repro_command(
            report, test, context,
            fmt::format("{} ({}fails with {} of {}). {} To reproduce", mark_literal(test.name),
                        test.factor ? fmt::format("{}; ", get_factor_name(*test.factor)) : "",
                        test.failing_seeds.size(), format_count(test.run_count, "seed", "seeds"),
                        describe_finding(test, subject)));
        add_critical_events(report, test);
    }
}

void add_search_summary(Report& report, const Analysis& analysis, const AnalysisContext& context) {
    const SearchOptions& search = context.search;
    std::vector<std::string_view> varied;
    std::vector<std::string_view> fixed;
    for (const Factor factor : all_factors)
        (std::ranges::contains(search.factors, factor) ? varied : fixed).push_back(get_factor_name(factor));
    fixed.emplace_back("the other environment variables, stdin and the host's files");
    report.verdict = "No failure found.";
    report.headline = fmt::format("The baseline run and {} {}. This does not prove that every run does.",
                                  format_tried_seeds(analysis, search),
                                  context.target.output_path ? "gave the same output" : "passed");
    report.details.push_back(fmt::format("Varied: {}.", fmt::join(varied, ", ")));
    report.details.push_back(fmt::format("Held fixed: {}.", fmt::join(fixed, ", ")));
    if (std::ranges::contains(search.factors, Factor::schedule))
        report.details.push_back(
            fmt::format("Schedules: {} in total, among up to {}, with delays below {} s per run.",
                        format_count(analysis.switches_tried, "switch", "switches"),
                        format_count(analysis.max_threads, "thread", "threads"),
                        static_cast<double>(context.baseline_options.chaos.max_delay) / second));
    if (analysis.other_failures != 0)
        report.details.push_back(
            fmt::format("{} without matching the --target options.",
                        format_count(analysis.other_failures, "run failed", "runs failed")));
    if (search.seeds.last < UINT64_MAX / 4)
        report.advice =
            "To search further: " +
            mark_literal(fmt::format("--seeds {}..{}{}", search.seeds.first + analysis.seeds_tried,
                                     4 * search.seeds.last + 200,
                                     search.factors.size() < all_factors.size() ? " --vary all" : ""));
}

}  // namespace

const Finding& get_main_finding(const Analysis& analysis) {
    return analysis.tests.empty() ? analysis.finding : analysis.tests.front();
}

Report make_report(const Analysis& analysis, const AnalysisContext& context) {
    const bool found = get_main_finding(analysis).verdict != FindingVerdict::none_failed;
    Report report{.tone = found ? Report::Tone::bad : Report::Tone::neutral,
                  .command = context.baseline_options.session.command};
    if (!analysis.tests.empty()) {
        add_tests(report, analysis, context);
    } else if (found) {
        add_finding(report, analysis, context);
    } else {
        add_search_summary(report, analysis, context);
    }
    add_text_section(report, "Tests that failed in every run", analysis.always_failing_tests);
    add_text_section(report, "Uncontrolled inputs, which were not varied", analysis.uncontrolled);
    if (found && !context.reproduce_variables.empty())
        report.sections.push_back(
            {"First export these variables, with the values that you gave to " + mark_literal("-e"),
             {{shell_join(context.reproduce_variables)}}});
    if (context.progress != AnalysisContext::Progress::complete)
        report.advice = fmt::format("The analysis {}. {}",
                                    context.progress == AnalysisContext::Progress::time_limit_reached
                                        ? "ended at its time limit"
                                        : "did not complete",
                                    report.advice);
    return report;
}

}  // namespace reprise
