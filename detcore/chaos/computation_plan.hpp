// Makes the computations of Chaos::computations take virtual time, during which other threads run.
#pragma once

#include <map>
#include <optional>

#include "detcore/api/chaos_options.hpp"
#include "detcore/task/task.hpp"

namespace reprise {

class ComputationPlan {
public:
    explicit ComputationPlan(const std::vector<Computation>& computations);

    // The nanoseconds that `thread` has to spend before it resumes user code, which it is charged as CPU
    // time. If a signal cuts them short, the rest is due after the handler's first event.
    int64_t take_due(Thread& thread, VirtualTime now);

    std::optional<uint64_t> get_events_until_next(const Thread& thread) const;

private:
    struct ThreadPlan {
        std::map<uint64_t, int64_t> durations;  // by event
        VirtualTime busy_until = VirtualTime::start;
        uint64_t interrupted_at = 0;  // the event at which the thread was seen to wake early
    };

    std::map<GuestId, ThreadPlan> plans_;
};

}  // namespace reprise
