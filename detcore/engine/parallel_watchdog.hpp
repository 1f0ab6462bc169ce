// Decides by real time, under measured timing, when to preempt a thread that makes no syscalls.
#pragma once

#include "detcore/task/task.hpp"

namespace reprise {

class ParallelWatchdog {
public:
    // At each tick, for each running thread. If it is to be preempted, how long it has been computing.
    std::optional<std::chrono::nanoseconds> check_thread(const Thread& thread, VirtualTime host_time);

    // After an attempt, successful or not.
    void restart(const Thread& thread) { last_events_.erase(thread.slot); }

private:
    struct LastEvent {
        GuestId thread;
        uint64_t event_count;
        VirtualTime seen_at;
    };

    std::unordered_map<Slot, LastEvent> last_events_;
};

}  // namespace reprise
