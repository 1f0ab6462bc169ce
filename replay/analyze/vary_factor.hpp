// What a seed does to the options of a run, for each factor.
#pragma once

#include "detcore/api/factor.hpp"

namespace reprise {

// Leaves cpu_speed alone, which needs a BaselineProfile.
void vary_factor(RunOptions& options, Factor factor, uint64_t seed);

}  // namespace reprise
