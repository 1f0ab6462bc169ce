// Narrows a run whose outcome differs from the baseline's down to one factor and its critical events.
#pragma once

#include "replay/analyze/finding.hpp"

namespace reprise {

using OnStage = std::function<void(const std::string&)>;

// A minimal subset of the factors in `flipping` that still flips the outcome; of several, the earliest.
Variation minimize_factors(TrialRunner& trials, Variation flipping);

// Refines an `unexplained` finding in place, so that it stays valid if a run throws. `factors` are those of
// the search.
void explain_finding(TrialRunner& trials, const std::vector<Factor>& factors, const OnStage& on_stage,
                     Finding& finding);

}  // namespace reprise
