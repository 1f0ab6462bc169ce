// Minimizes a schedule that flips the outcome, and finds the two events that it reorders.
#pragma once

#include "replay/analyze/expired_timeout.hpp"

namespace reprise {

struct Race {
    Variation flipping;                     // with switches in place of the schedule's seed
    size_t initial_switch_count = 0;        // before minimization
    std::vector<AppliedSwitch> switches;    // with their stacks
    std::vector<CriticalEvent> events;      // the one that is delayed, then the one that overtakes it
    int64_t delay = 0;                      // nanoseconds of virtual time between those two
    std::optional<ExpiredTimeout> timeout;  // that expired meanwhile
};

// The result has no switches if replaying the seed's switches does not reproduce its run.
Race find_race(TrialRunner& trials, const Variation& flipping);

}  // namespace reprise
