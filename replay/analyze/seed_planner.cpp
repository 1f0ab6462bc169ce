#include "replay/analyze/seed_planner.hpp"

#include <algorithm>

#include "detcore/chaos/chooser.hpp"

namespace reprise {
namespace {

constexpr uint64_t early_seed_count = 48;

}  // namespace

SeedPlanner::SeedPlanner(TrialRunner& trials, std::vector<Factor> factors)
    : factors_(std::move(factors)),
      is_suite_(trials.get_target().junit_pattern && trials.get_target().test.empty()),
      has_computations_(!trials.get_profile().computations.empty()) {
    if (std::ranges::contains(factors_, Factor::schedule) && trials.get_profile().thread_count > 1)
        candidates_.emplace(trials);
}

// Aimed switches are valid only while all else is as in the traced run, so the other factors need seeds of
// their own: a third of the first seeds, and two thirds of the later ones and of a suite's.
std::optional<uint64_t> SeedPlanner::get_attempt_index(uint64_t seed) const {
    if (!candidates_ || candidates_->empty()) return std::nullopt;
    const uint64_t early_round_count = is_suite_ ? 0 : early_seed_count / 3;
    const uint64_t round = seed / 3;
    const uint64_t position = seed % 3;
    if (round < early_round_count)
        return position != 0 ? std::optional(2 * round + position - 1) : std::nullopt;
    return position == 1 ? std::optional(early_round_count + round) : std::nullopt;
}

Variation SeedPlanner::make_variation(uint64_t seed) const {
    if (const std::optional<uint64_t> index = get_attempt_index(seed))
        return {.switches = candidates_->choose_switches(*index)};
    Variation variation;
    for (const Factor factor : factors_) variation.seeds[factor] = seed;
    // Few speeds are worth trying, and measured times make a run depend on the host.
    constexpr uint64_t cpu_speed_period = 5;
    if (factors_.size() > 1 && (!has_computations_ || seed % cpu_speed_period != cpu_speed_period - 1))
        variation.seeds.erase(Factor::cpu_speed);
    // Random single steps wait until the aimed ones, which are far cheaper, have had their turn.
    if (factors_.size() > 1 && candidates_ && !candidates_->empty() && seed <= early_seed_count &&
        is_stepping_seed(seed))
        variation.seeds.erase(Factor::schedule);
    return variation;
}

}  // namespace reprise
