#include "cli/output/exit_status.hpp"
#include "cli/report/analysis_report.hpp"
#include "cli/report/finding_text.hpp"
#include "cli/report/report_json.hpp"

namespace reprise {
namespace {

ReportJson string_or_null(const std::string& text) { return text.empty() ? ReportJson() : ReportJson(text); }

ReportJson critical_event_to_json(const CriticalEvent& event) {
    return {{"event", event.index},
            {"dtid", value(event.thread)},
            {"command", event.command},
            {"call", string_or_null(event.call)},
            {"resource", string_or_null(event.resource)},
            {"stack", stack_to_json(event.stack)}};
}

ReportJson factor_to_json(const Finding& finding, const AnalysisContext& context) {
    if (finding.verdict == Finding::Verdict::all_failed &&
        context.progress == AnalysisContext::Progress::complete)
        return "always";
    if (finding.verdict == Finding::Verdict::flaky && finding.factor) return get_factor_name(*finding.factor);
    return nullptr;
}

ReportJson finding_cause_to_json(const Finding& finding, std::string_view subject) {
    if (finding.verdict != Finding::Verdict::flaky) return nullptr;
    const TextStyle verbatim = [](std::string_view text) { return std::string(text); };
    return render_rich_text(describe_cause(finding, subject), verbatim, verbatim);
}

// The keys that the whole analysis and each test have.
ReportJson finding_to_json(const Finding& finding, const AnalysisContext& context) {
    const bool found = finding.verdict != Finding::Verdict::none_failed;
    ReportJson timeout;
    if (finding.timeout)
        timeout = {{"seconds", static_cast<double>(finding.timeout->duration) / second},
                   {"event", critical_event_to_json(finding.timeout->event)}};
    const bool has_slowdown = finding.computation_time != 0;
    return {
        {"factor", factor_to_json(finding, context)},
        {"cause",
         finding_cause_to_json(finding, context.target.output_path ? "The output differs" : "It fails")},
        {"reproduce", found ? ReportJson(context.make_repro_command(finding)) : ReportJson()},
        {"critical_events", to_json_array(finding.events, critical_event_to_json)},
        {"switches",
         to_json_array(finding.switches, [](const AppliedSwitch& made) { return to_text(made.change); })},
        {"timeout", timeout},
        {"slowdown", has_slowdown ? ReportJson(finding.slowdown) : ReportJson()},
    };
}

ReportJson test_to_json(const TestFinding& test, const AnalysisContext& context) {
    const auto result = test.failure.tests.find(test.name);
    ReportJson json{{"name", test.name}, {"seeds", test.failing_seeds}, {"seeds_tried", test.run_count}};
    json.update(finding_to_json(test, context));
    json["polluters"] = test.polluters;
    json["prerequisites"] = test.prerequisites;
    json["failed_at"] =
        string_or_null(result != test.failure.tests.end() ? result->second.failure_location : "");
    return json;
}

}  // namespace

std::string format_analysis_json(const Analysis& analysis, const AnalysisContext& context) {
    const Finding& finding = get_main_finding(analysis);
    const bool found = finding.verdict != Finding::Verdict::none_failed;
    ReportJson json{
        {"found", found},
        {"complete", context.progress == AnalysisContext::Progress::complete},
        {"runs", context.run_count},
        {"seeds_tried", analysis.seeds_tried},
        {"seed", finding.failing_seed ? ReportJson(*finding.failing_seed) : ReportJson()},
        {"epoch", format_epoch(make_run_setup(context.baseline_options))},
        {"exit_status", found ? ReportJson(get_exit_status(finding.failure.result)) : ReportJson()},
    };
    json.update(finding_to_json(finding, context));
    json["reproduce_variables"] = found ? context.reproduce_variables : std::vector<std::string>();
    json["uncontrolled"] = analysis.uncontrolled;
    if (context.target.output_path) json["different_paths"] = finding.failure.different_paths;
    json["tests"] =
        to_json_array(analysis.tests, [&](const TestFinding& test) { return test_to_json(test, context); });
    if (context.target.junit_pattern) json["always_failing_tests"] = analysis.always_failing_tests;
    return format_json_document(json);
}

std::string format_unfinished_analysis_json() { return format_json_document({{"found", nullptr}}); }

}  // namespace reprise
