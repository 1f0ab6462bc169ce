#include "replay/analyze/analysis.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/paths.hpp"
#include "replay/analyze/seed_screener.hpp"

namespace reprise {
namespace {

bool has_succeeded(const RunResult& result) {
    return result.exit_reason == ExitReason::finished && result.status == 0;
}

// A build that is up to date would seem reproducible.
void check_output_is_written(const TrialRunner& trials, const RunResult& baseline) {
    const std::optional<std::string>& root = trials.get_target().output_path;
    if (!root) return;
    if (!has_succeeded(baseline))
        fail("--target-output: the baseline run fails, so there is no output to compare with");
    const auto is_related = [&](const std::string& path) {
        return is_within(path, *root) || is_within(*root, path);
    };
    if (std::ranges::none_of(trials.get_profile().changed_paths, is_related))
        fail("--target-output: the baseline run does not write {}; start from a clean build", *root);
}

void search_seeds(TrialRunner& trials, const SearchOptions& search, Analysis& analysis) {
    using Verdict = Finding::Verdict;
    Finding& finding = analysis.finding;
    const auto [first, last] = search.seeds;
    search.on_stage("tracing the baseline run");
    const SeedPlanner planner(trials, search.factors);
    SeedScreener screener(trials, planner, finding.baseline_fails ? 1 : search.job_count, last,
                          [&](const Trial& trial) {
                              return !trial.fails && has_succeeded(trial.result) &&
                                     std::ranges::includes(analysis.uncontrolled, trial.result.uncontrolled);
                          });
    for (uint64_t seed = first; finding.verdict != Verdict::unexplained && seed - first <= last - first;
         seed++) {
        search.on_stage(fmt::format("seed {} of {}..{}", seed, first, last));
        if (const std::optional<ScreenedSeed> screened = screener.try_rule_out(seed)) {
            analysis.seeds_tried++;
            analysis.switches_tried += screened->switch_count;
            analysis.max_threads = std::max(analysis.max_threads, screened->thread_count);
            continue;
        }
        const Variation variation = planner.make_variation(seed);
        Trial trial = trials.run(variation);
        analysis.seeds_tried++;
        analysis.update_statistics(trial.result);
        if (!trial.fails && !has_succeeded(trial.result)) analysis.other_failures++;
        if (trial.fails && !finding.failing_seed) finding.failing_seed = seed;
        if (!trials.flips_outcome(trial)) continue;
        finding.verdict = Verdict::unexplained;
        finding.flipping = variation;
        if (finding.baseline_fails) return;
        finding.set_failure(trials, variation, std::move(trial));
        search.on_failure(finding, "");
    }
}

}  // namespace

void Analysis::update_statistics(const RunResult& result) {
    switches_tried += result.switches.size();
    max_threads = std::max(max_threads, result.thread_count);
    uncontrolled.insert(result.uncontrolled.begin(), result.uncontrolled.end());
}

void analyze(TrialRunner& trials, const SearchOptions& search, Analysis& analysis) {
    Finding& finding = analysis.finding;
    search.on_stage("baseline run");
    Trial baseline = trials.run_baseline();
    check_output_is_written(trials, baseline.result);
    analysis.has_baseline = true;
    analysis.update_statistics(baseline.result);
    if (baseline.fails) {
        finding.baseline_fails = true;
        finding.verdict = Finding::Verdict::all_failed;
        finding.set_failure(trials, {}, std::move(baseline));
        search.on_failure(finding, "");
    } else if (!has_succeeded(baseline.result)) {
        analysis.other_failures++;
    }
    search_seeds(trials, search, analysis);
    if (finding.verdict == Finding::Verdict::unexplained && search.minimizes)
        explain_finding(trials, search.factors, search.on_stage, finding);
}

}  // namespace reprise
