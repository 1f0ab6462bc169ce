// Minimizes a CPU speed that flips the outcome: how much slower, which computation, and which timeout.
#pragma once

#include "replay/analyze/expired_timeout.hpp"

namespace reprise {

struct Slowdown {
    Variation flipping;                 // with computations in place of the seed
    double factor = 1;                  // the closest to the baseline's speed that flips the outcome
    int64_t measured_time = 0;          // nanoseconds, of the computations that matter
    std::vector<CriticalEvent> events;  // their hottest line, or else the calls around the longest
    std::optional<ExpiredTimeout> timeout;
};

Slowdown find_slowdown(TrialRunner& trials, const Variation& flipping);

}  // namespace reprise
