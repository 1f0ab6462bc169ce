// Finds the system calls that a delay reorders, by comparing the runs with and without it. In an event loop
// or under an interpreter's lock, these say more than the last operations at which the outcome can still
// change.
#pragma once

#include "replay/analyze/event_collector.hpp"

namespace reprise {

struct ReorderedCalls {
    uint64_t overtaking;              // an event that fails in one run and succeeds in the other
    std::optional<uint64_t> delayed;  // another thread's later change of the same file
};

// `events` are all those of the run with `options`, and `delay` is one of its switches.
std::optional<ReorderedCalls> find_reordered_calls(TrialRunner& trials, RunOptions options,
                                                   const std::vector<EventCollector::Match>& events,
                                                   const AppliedSwitch& delay);

}  // namespace reprise
