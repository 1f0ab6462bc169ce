// Decides what each seed of a search varies. That depends on the seed and the baseline alone, so a range of
// seeds can be split among jobs.
#pragma once

#include "replay/analyze/switch_candidates.hpp"

namespace reprise {

class SeedPlanner {
public:
    // The baseline run must have been made.
    SeedPlanner(TrialRunner& trials, std::vector<Factor> factors);

    Variation make_variation(uint64_t seed) const;

private:
    std::optional<uint64_t> get_attempt_index(uint64_t seed) const;

    std::vector<Factor> factors_;
    std::optional<SwitchCandidates> candidates_;
    bool is_suite_;
    bool has_computations_;
};

}  // namespace reprise
