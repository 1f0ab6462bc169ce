#include "replay/analyze/test_explanation.hpp"

#include <fmt/format.h>

#include <ranges>

#include "replay/analyze/seed_planner.hpp"
#include "replay/analyze/shrink.hpp"

namespace reprise {
namespace {

using TestNames = std::vector<std::string>;

class TestExplainer {
public:
    TestExplainer(const TrialRunner& suite, const SearchOptions& search, const TestResults& baseline_results,
                  TestFinding& test)
        : suite_(suite.focus_on(test.name, {})),
          search_(search),
          baseline_results_(baseline_results),
          test_(test) {
        suite_.set_baseline_fails(test.baseline_fails);
    }

    void explain() {
        if (test_.name != whole_run_test && (try_explain_order() || try_explain_alone())) return;
        explain_finding(suite_, search_.factors, make_stage_callback(), test_);
    }

private:
    OnStage make_stage_callback() const {
        return
            [this](const std::string& stage) { search_.on_stage(fmt::format("{}: {}", test_.name, stage)); };
    }

    // The result of `test_` when only it and `others` run, in the order of `variation`.
    Trial run_with(Variation variation, TestNames others) {
        others.push_back(test_.name);
        variation.tests = std::move(others);
        return suite_.run(variation);
    }

    // The fewest other tests with which `test_` has the outcome `fails`; none if a selection cannot give it.
    TestNames find_culprits(const Variation& variation, bool fails) {
        // Linux limits one environment variable to 128 KiB.
        constexpr size_t max_selection_bytes = 100'000;
        constexpr size_t max_tries = 64;
        std::vector<TestNames> groups(1);
        size_t size = 0;
        for (const std::string& name : baseline_results_ | std::views::keys) {
            if (name == test_.name || name == whole_run_test) continue;
            if ((size += name.size() + 1) / max_selection_bytes >= groups.size()) groups.emplace_back();
            groups.back().push_back(name);
        }
        const auto has_outcome = [&](const TestNames& others) {
            return run_with(variation, others).fails == fails;
        };
        for (TestNames& group : groups) {
            if (group.empty() || !has_outcome(group)) continue;
            shrink(group, max_tries, has_outcome);
            return group;
        }
        return {};
    }

    bool try_explain_order() {
        const auto seed = test_.flipping.seeds.find(Factor::test_order);
        if (seed == test_.flipping.seeds.end()) return false;
        make_stage_callback()("trying its order alone");
        const Variation order{{*seed}};
        Trial reordered = suite_.run(order);
        if (!suite_.flips_outcome(reordered)) return false;
        // Other tests may only have moved this one to other random numbers, which its own search then finds.
        const bool fails_alone = run_with({}, {}).fails;
        if (try_explain_alone()) return true;

        Variation failing = test_.baseline_fails ? Variation{} : order;
        const Variation passing = test_.baseline_fails ? order : Variation{};
        test_.verdict = Finding::Verdict::flaky;
        test_.factor = Factor::test_order;
        if (reordered.fails) test_.set_failure(suite_, order, std::move(reordered));
        make_stage_callback()("bisecting the other tests");
        if (fails_alone) {
            test_.prerequisites = find_culprits(passing, false);
        } else {
            test_.polluters = find_culprits(failing, true);
        }
        failing.tests = test_.polluters;
        failing.tests.push_back(test_.name);
        if (Trial narrowed = suite_.run(failing); narrowed.fails)
            test_.set_failure(suite_, failing, std::move(narrowed));
        return true;
    }

    // Alone, a test runs at another time and draws other random numbers, so it needs a search of its own.
    bool try_explain_alone() {
        if (std::exchange(has_searched_alone_, true)) return false;
        constexpr uint64_t quick_seed_count = 6;
        constexpr uint64_t max_seed_count = 100;
        TrialRunner alone = suite_.focus_on(test_.name, {test_.name});
        make_stage_callback()("baseline run");
        const Trial baseline = alone.run_baseline();
        const bool is_selected =
            baseline.tests.contains(test_.name) && baseline.tests.size() < baseline_results_.size();
        if (!is_selected) return false;

        Finding finding{.baseline_fails = baseline.fails, .failing_seed = test_.failing_seed};
        if (baseline.fails) finding.set_failure(alone, {}, baseline);
        std::vector<Factor> factors = search_.factors;
        std::erase(factors, Factor::test_order);
        if (factors.empty()) return false;
        const auto try_variation = [&](const Variation& variation) {
            Trial trial = alone.run(variation);
            if (!alone.flips_outcome(trial)) return false;
            finding.flipping = variation;
            if (trial.fails) finding.set_failure(alone, variation, std::move(trial));
            return true;
        };
        Variation hint{test_.flipping.seeds};
        hint.seeds.erase(Factor::test_order);
        bool is_found = !hint.seeds.empty() && try_variation(hint);
        const auto try_seeds = [&](const std::vector<Factor>& varied, uint64_t count) {
            const SeedPlanner planner(alone, varied);
            for (uint64_t seed = 1; seed <= count && !is_found; seed++)
                is_found = try_variation(planner.make_variation(seed));
        };
        make_stage_callback()("searching");
        if (!is_found && !hint.seeds.empty()) try_seeds(factors, quick_seed_count);
        if (!is_found) {
            // A few runs of the suite tell which factor to search.
            test_.flipping = minimize_factors(suite_, test_.flipping);
            if (test_.flipping.seeds.contains(Factor::test_order)) return false;
            try_seeds(test_.flipping.varies_schedule()
                          ? std::vector{Factor::schedule}
                          : test_.flipping.seeds | std::views::keys | std::ranges::to<std::vector>(),
                      max_seed_count);
        }
        if (!is_found) return false;
        finding.verdict = Finding::Verdict::unexplained;
        static_cast<Finding&>(test_) = std::move(finding);
        explain_finding(alone, factors, make_stage_callback(), test_);
        return true;
    }

    TrialRunner suite_;
    const SearchOptions& search_;
    const TestResults& baseline_results_;
    TestFinding& test_;
    bool has_searched_alone_ = false;
};

}  // namespace

void explain_test(const TrialRunner& suite, const SearchOptions& search, const TestResults& baseline_results,
                  TestFinding& test) {
    TestExplainer(suite, search, baseline_results, test).explain();
}

}  // namespace reprise
