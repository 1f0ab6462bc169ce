// Gives a thread pool's call the line of the user's code that asked for it.
#pragma once

#include "replay/analyze/event_collector.hpp"

namespace reprise {

// If `call` has no line of the user's and is its thread's first of interest since another thread woke it,
// gives it the stack of that wake-up.
void use_requester_stack(TrialRunner& trials, const RunOptions& options, CriticalEvent& call);

}  // namespace reprise
