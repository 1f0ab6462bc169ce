#include "replay/analyze/suite.hpp"

#include <fmt/format.h>

#include "replay/analyze/seed_planner.hpp"
#include "replay/analyze/test_explanation.hpp"

namespace reprise {
namespace {

class SuiteAnalyzer {
public:
    SuiteAnalyzer(TrialRunner& trials, const SearchOptions& search, Analysis& analysis)
        : trials_(trials), search_(search), analysis_(analysis) {}

    void analyze() {
        using Clock = TrialContext::Clock;
        const Clock::time_point start = Clock::now();
        const std::optional<Clock::time_point> deadline = trials_.get_context().deadline;
        if (!run_baseline()) return;
        search_.on_stage("tracing the baseline run");
        const SeedPlanner planner(trials_, search_.factors);
        const auto [first, last] = search_.seeds;
        for (uint64_t seed = first; seed - first <= last - first; seed++) {
            search_.on_stage(fmt::format("seed {} of {}..{}", seed, first, last));
            try_seed(seed, planner.make_variation(seed));
            // The first third of a time limit is for naming tests, so that no explanation can use it all.
            if (deadline && Clock::now() >= start + (*deadline - start) / 3) explain_new_tests();
        }
        explain_new_tests();
    }

private:
    // False if it reports no test.
    bool run_baseline() {
        search_.on_stage("baseline run");
        baseline_ = trials_.run_baseline();
        if (baseline_.tests.at(whole_run_test).fails) {
            analysis_.finding.failure = std::move(baseline_);
            return false;
        }
        analysis_.has_baseline = true;
        analysis_.update_statistics(baseline_.result);
        analysis_.test_count = baseline_.tests.size() - 1;
        for (const auto& [name, result] : baseline_.tests)
            if (result.fails) analysis_.always_failing_tests.insert(name);
        if (analysis_.always_failing_tests.empty()) return true;
        analysis_.finding = {.verdict = Finding::Verdict::all_failed, .baseline_fails = true};
        analysis_.finding.set_failure(trials_, {}, baseline_);
        search_.on_failure(analysis_.finding, "");
        return true;
    }

    void try_seed(uint64_t seed, const Variation& variation) {
        const Trial trial = trials_.run(variation);
        analysis_.seeds_tried++;
        analysis_.update_statistics(trial.result);
        for (const auto& [name, result] : trial.tests) {
            const auto baseline = baseline_.tests.find(name);
            if (baseline == baseline_.tests.end()) continue;
            History& history = histories_[name];
            history.run_count++;
            if (result.fails) history.failing_seeds.push_back(seed);
            auto test = std::ranges::find(analysis_.tests, name, &TestFinding::name);
            const bool is_new = test == analysis_.tests.end();
            if (is_new && result.fails == baseline->second.fails) continue;
            if (is_new) {
                test = analysis_.tests.insert(test, {{.verdict = Finding::Verdict::unexplained,
                                                      .baseline_fails = !result.fails,
                                                      .flipping = variation},
                                                     name});
                test->set_failure(trials_, result.fails ? variation : Variation{},
                                  result.fails ? trial : baseline_);
                analysis_.always_failing_tests.erase(name);
            }
            test->run_count = history.run_count;
            test->failing_seeds = history.failing_seeds;
            if (!history.failing_seeds.empty()) test->failing_seed = history.failing_seeds.front();
            if (is_new) search_.on_failure(*test, name);
        }
    }

    void explain_new_tests() {
        while (search_.minimizes && explained_count_ < analysis_.tests.size())
            explain_test(trials_, search_, baseline_.tests, analysis_.tests[explained_count_++]);
    }

    struct History {
        uint64_t run_count = 0;
        std::vector<uint64_t> failing_seeds;
    };

    TrialRunner& trials_;
    const SearchOptions& search_;
    Analysis& analysis_;
    Trial baseline_;
    std::map<std::string, History> histories_;
    size_t explained_count_ = 0;
};

}  // namespace

void analyze_suite(TrialRunner& trials, const SearchOptions& search, Analysis& analysis) {
    SuiteAnalyzer(trials, search, analysis).analyze();
}

}  // namespace reprise
