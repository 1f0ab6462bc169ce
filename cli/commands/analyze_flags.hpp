// The options of `reprise analyze` beyond those of a run.
#pragma once

#include "cli/run/run_flags.hpp"
#include "replay/analyze/analysis.hpp"

namespace reprise {

struct AnalyzeFlags {
    std::optional<SeedRange> seeds;
    FailureTarget target;
    bool accepts_any_status = false;
    std::optional<std::chrono::nanoseconds> time_limit;
    std::optional<uint64_t> job_count;
    bool no_minimize = false;
    std::optional<double> max_slowdown;
    std::optional<std::string> json;
    std::optional<std::string> report;
};

void add_analyze_flags(CommandLine& command_line, AnalyzeFlags& flags);

// Seeded entropy is predictable, so it reaches the host's network only on request.
bool needs_fresh_entropy(const RunFlags& flags);

// Both throw an Error for flags that conflict.
FailureTarget make_failure_target(const RunFlags& run_flags, const AnalyzeFlags& flags);
SearchOptions make_search_options(const RunFlags& run_flags, const AnalyzeFlags& flags);

}  // namespace reprise
