#include "cli/commands/analyze_flags.hpp"

#include <algorithm>
#include <filesystem>

#include "base/decimal.hpp"
#include "base/error.hpp"
#include "base/paths.hpp"
#include "cli/arguments/time_arguments.hpp"
#include "cli/output/exit_status.hpp"
#include "cli/report/report.hpp"

namespace reprise {
namespace {

SeedRange parse_seed_range(const std::string& text) {
    const size_t dots = text.find("..");
    if (dots == std::string::npos) fail("--seeds: '{}' is not a range such as 1..200", text);
    const SeedRange range{parse_decimal(text.substr(0, dots), "--seeds"),
                          parse_decimal(text.substr(dots + 2), "--seeds")};
    if (range.first > range.last) fail("--seeds: the range {} is empty", text);
    return range;
}

bool has_failed(const RunResult& result) { return get_exit_status(result) != 0; }

void set_target_status(AnalyzeFlags& flags, const std::string& text) {
    flags.accepts_any_status = text == "any";
    if (text == "any" || text == "nonzero") {
        flags.target.matches_exit = text == "any" ? nullptr : has_failed;
        return;
    }
    const auto status = static_cast<int>(parse_decimal(text, "--target-exit-code", UINT8_MAX));
    flags.target.matches_exit = [status](const RunResult& result) {
        return get_exit_status(result) == status;
    };
}

uint64_t parse_positive(const std::string& text, std::string_view option, uint64_t max_value) {
    const uint64_t number = parse_decimal(text, option, max_value);
    if (number == 0) fail("{}: the value must be between 1 and {}", option, max_value);
    return number;
}

bool is_fixed_by_flags(const RunFlags& flags, Factor factor) {
    const ChaosFlags& seeds = flags.seeds;
    switch (factor) {
        case Factor::entropy: return seeds.rng_seed || needs_fresh_entropy(flags);
        case Factor::schedule: return seeds.sched_seed || !seeds.switches.empty();
        case Factor::cpu_count: return flags.cpu_count.has_value();
        case Factor::cpu_speed: return !seeds.computations.empty();
        default: return false;
    }
}

}  // namespace

void add_analyze_flags(CommandLine& command_line, AnalyzeFlags& flags) {
    const auto add_pattern = [&command_line](const char* name, std::optional<Pattern>& pattern,
                                             const char* help) {
        command_line.add_option(
            name, "REGEX", [name, &pattern](const std::string& text) { pattern.emplace(text, name); }, help);
    };
    command_line.begin_group("Search");
    command_line.add_option(
        "--seeds", "A..B", [&](const std::string& text) { flags.seeds = parse_seed_range(text); },
        "Inclusive range of seeds to try (default 1..200; with --junit, 1..60)");
    command_line.add_option(
        "--time-limit", "SECONDS",
        [&](const std::string& text) { flags.time_limit = parse_seconds(text, "--time-limit"); },
        "End the analysis then, and report what it has found");
    command_line.add_option(
        "--jobs", "N",
        [&](const std::string& text) { flags.job_count = parse_positive(text, "--jobs", 1024); },
        "Seeds to try at once, if runs write only to TMPDIR (default: your CPU count)");
    command_line.add_flag("--no-minimize", flags.no_minimize,
                          "Report failing seeds without looking for their cause");
    command_line.add_option(
        "--max-slowdown", "N",
        [&](const std::string& text) {
            flags.max_slowdown = static_cast<double>(parse_positive(text, "--max-slowdown", 10'000));
        },
        "How many times as long cpu_speed lets a computation take (default 20)");
    command_line.add_path_option("--junit", "GLOB", flags.target.junit_pattern,
                                 "The JUnit XML that each run writes; reports each test whose result varies");
    command_line.add_option(
        "--target-exit-code", "N|nonzero|any",
        [&](const std::string& text) { set_target_status(flags, text); },
        "Exit status of a failing run (default nonzero; with a REGEX, any)");
    add_pattern("--target-stdout", flags.target.patterns[0],
                "Pattern that a failing run's stdout must match");
    add_pattern("--target-stderr", flags.target.patterns[1],
                "Pattern that a failing run's stderr must match");
    command_line.add_path_option("--target-output", "PATH", flags.target.output_path,
                                 "A run fails if this file or tree differs from the baseline run's");
    command_line.add_path_option("--json", "FILE", flags.json, "Write the analysis as JSON");
    add_report_option(command_line, flags.report);
}

FailureTarget make_failure_target(const RunFlags& run_flags, const AnalyzeFlags& flags) {
    FailureTarget target = flags.target;
    const bool has_output_condition = target.patterns[0] || target.patterns[1] || target.output_path;
    if (target.junit_pattern && (has_output_condition || target.matches_exit || flags.accepts_any_status))
        fail("--junit takes each test's result from the XML, so it cannot be combined with --target options");
    // The command names its files from its own working directory.
    const std::filesystem::path workdir = run_flags.workdir.value_or("");
    if (target.junit_pattern) target.junit_pattern = workdir / *target.junit_pattern;
    if (target.output_path)
        target.output_path =
            normalize_path(weakly_canonical(absolute(workdir / *target.output_path)).string());
    if (target.matches_exit) return target;
    if (has_output_condition) {
        target.matches_exit = [](const RunResult& /*result*/) { return true; };
    } else if (flags.accepts_any_status) {
        fail("--target-exit-code any needs --target-stdout or --target-stderr, or every run would fail");
    } else {
        target.matches_exit = has_failed;
    }
    return target;
}

bool needs_fresh_entropy(const RunFlags& flags) {
    return flags.has_external_access() && !has_entropy_seed(flags.seeds) &&
           !flags.seeds.varied.contains(Factor::entropy);
}

// `--vary FACTOR` confines the search to that factor. One that is given a seed stays fixed.
SearchOptions make_search_options(const RunFlags& run_flags, const AnalyzeFlags& flags) {
    const ChaosFlags& seeds = run_flags.seeds;
    const uint64_t seed = seeds.seed.value_or(0);
    if (flags.seeds && seed != 0) fail("--seed and --seeds cannot both be given");
    constexpr SeedRange suite_seeds{1, 60};
    SearchOptions search{
        .seeds = seed != 0 ? SeedRange{seed, seed}
                           : flags.seeds.value_or(flags.target.junit_pattern ? suite_seeds : SeedRange{}),
        .minimizes = !flags.no_minimize,
        .job_count = flags.job_count.value_or(query_host_cpus().count)};
    const bool is_confined =
        !seeds.chaos && std::ranges::any_of(seeds.varied, [](const auto& each) { return !each.second; });
    for (const Factor factor : all_factors) {
        const auto named = seeds.varied.find(factor);
        const bool is_implied = !is_confined && (seeds.varies_all || is_default_factor(factor));
        if (!is_fixed_by_flags(run_flags, factor) &&
            (named != seeds.varied.end() ? !named->second : is_implied))
            search.factors.push_back(factor);
    }
    if (search.factors.empty())
        fail("every factor already has an explicit seed, so there is nothing to search");
    return search;
}

}  // namespace reprise
