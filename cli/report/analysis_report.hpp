// Formats an analysis as a report and as the JSON of `analyze --json`.
#pragma once

#include "cli/report/report.hpp"
#include "replay/analyze/analysis.hpp"

namespace reprise {

// Report data that is not part of the Analysis.
struct AnalysisContext {
    enum class Progress : uint8_t { running, complete, time_limit_reached, stopped };

    const RunOptions& baseline_options;
    const SearchOptions& search;
    const FailureTarget& target;
    std::function<std::vector<std::string>(const Finding&)> make_repro_command;
    std::vector<std::string> reproduce_variables;  // names whose values that command takes from its caller
    Progress progress = Progress::running;
    uint64_t run_count = 0;
};

// For a suite, the first test that varies, if any does.
const Finding& get_main_finding(const Analysis& analysis);

Report make_report(const Analysis& analysis, const AnalysisContext& context);
std::string format_analysis_json(const Analysis& analysis, const AnalysisContext& context);

// The placeholder written until there is a finding, or the analysis ends.
std::string format_unfinished_analysis_json();

}  // namespace reprise
