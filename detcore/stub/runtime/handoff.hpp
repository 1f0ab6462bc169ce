// Direct handoff of the time slice, without the tracer. See detcore/sched/handoff.hpp.
#pragma once

namespace reprise::stub {

// For a thread that is ready to wait. Returns only if the tracer has to choose who runs next.
void try_handoff();

}  // namespace reprise::stub
