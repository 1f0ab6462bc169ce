// Detects a loop that computes between clock reads until a deadline. Computation takes no virtual time, so at
// the pace of the reads alone that loop could take hours.
#pragma once

#include <chrono>

#include "detcore/abi/thread_state.hpp"

namespace reprise {

class ClockStallDetector {
public:
    // `cpu_time` is the real CPU time of the thread's process.
    bool detect_stall(const ThreadState& thread, std::chrono::nanoseconds cpu_time) {
        // The remedy, a forced preemption, is timed by the host, so a shorter computation is left alone.
        constexpr std::chrono::milliseconds min_stall_time{1500};
        constexpr std::chrono::microseconds min_time_per_read{20};
        if (thread.idle_streak == 0) return false;
        const uint64_t first_event = thread.event_count - thread.idle_streak;
        if (thread.id != thread_id_ || first_event != first_event_) {
            thread_id_ = thread.id;
            first_event_ = first_event;
            start_cpu_time_ = cpu_time;
        }
        const std::chrono::nanoseconds elapsed = cpu_time - start_cpu_time_;
        return elapsed >= min_stall_time && elapsed >= min_time_per_read * thread.idle_streak;
    }

private:
    GuestId thread_id_ = GuestId::none;
    uint64_t first_event_ = 0;
    std::chrono::nanoseconds start_cpu_time_{};
};

}  // namespace reprise
