// Determines the cause of a divergence from its evidence.
#pragma once

#include <optional>
#include <vector>

#include "replay/explain/divergence_finder.hpp"

namespace reprise {

// `comparison` must be complete except for verdict and causes, with every host change in `other_changes`.
// Without `evidence`, only the runs' results differ. Never returns an empty list.
std::vector<Cause> find_causes(const Comparison& comparison,
                               const std::optional<DivergenceEvidence>& evidence, const HostView& left,
                               const HostView& right);

}  // namespace reprise
