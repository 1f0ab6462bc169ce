// The calls through which a factor other than the schedule decides the outcome. `flipping` varies that
// factor.
#pragma once

#include "replay/analyze/event_collector.hpp"

namespace reprise {

// For a factor that Chaos::first_unvaried_event ends: the last call that has to vary for the outcome to flip.
std::vector<CriticalEvent> find_varied_syscall(TrialRunner& trials, const Variation& flipping, Factor factor);

// The two clock reads that straddle a boundary (day, hour, minute, second) if the failure needs that
// boundary, or else the last read before the output differs.
std::vector<CriticalEvent> find_clock_readings(TrialRunner& trials, const Variation& failing,
                                               const Variation& passing);

// The first write whose data differs between the two runs, with its stack in the failing one.
std::vector<CriticalEvent> find_first_different_write(TrialRunner& trials, const Variation& failing,
                                                      const Variation& passing);

}  // namespace reprise
