// Hints for a guest that tried to reach the network under `--network=local`.
#pragma once

#include "detcore/abi/shared_state.hpp"
#include "detcore/api/diagnostics.hpp"

namespace reprise {

// At the end of the run.
void hint_at_unreachable(SharedState& shared, Diagnostics& diagnostics);

}  // namespace reprise
