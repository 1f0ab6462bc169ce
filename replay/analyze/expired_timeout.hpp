// Finds the timeout, timer or sleep that expired while a thread was delayed or computing.
#pragma once

#include "replay/analyze/event_collector.hpp"

namespace reprise {

struct ExpiredTimeout {
    int64_t duration;  // nanoseconds
    bool is_sleep;
    CriticalEvent event;  // the wait, or the call that set the timer
};

// `events` are all those of the run with `options`, in which `thread` was held up from `begin` to `end`.
std::optional<ExpiredTimeout> find_expired_timeout(TrialRunner& trials, const RunOptions& options,
                                                   const std::vector<EventCollector::Match>& events,
                                                   GuestId thread, VirtualTime begin, VirtualTime end);

// A timeout in the user's code that expires in the `failing` run, and not in the `passing` one.
std::optional<ExpiredTimeout> find_new_timeout(TrialRunner& trials, const Variation& failing,
                                               const Variation& passing);

}  // namespace reprise
