// The virtual clock, and the POSIX clocks derived from it.
#pragma once

#include "detcore/abi/shared_state.hpp"

namespace reprise {

constexpr int64_t uptime_at_start = 1000 * second;
constexpr uint64_t memory_size = uint64_t{16} << 30;
constexpr uint64_t disk_size = uint64_t{256} << 30;

inline void charge_cpu_time(SharedState& shared, ThreadState& thread, int64_t cpu_time) {
    thread.cpu_time += cpu_time;
    shared.processes[thread.process].cpu_time += cpu_time;
}

// Advances virtual time by `nanoseconds` and charges them to `thread` as CPU time.
inline void advance_clock(SharedState& shared, ThreadState& thread, int64_t nanoseconds) {
    shared.now = shared.now + nanoseconds;
    charge_cpu_time(shared, thread, nanoseconds);
}

enum class EventActivity : uint8_t { work, poll, clock_read };

// A thread that only polls is waiting for time to pass, so the clock accelerates. See also ClockPace.
inline void advance_clock_for_event(SharedState& shared, ThreadState& thread, EventActivity activity) {
    // No event is quicker, so the clock never passes the host's. CPU time is measured.
    if (shared.token.is_active) {
        shared.now = shared.now + shared.settings.clock_pace.measured_event_nanoseconds;
        return;
    }
    constexpr uint32_t events_per_step = 64;
    constexpr uint32_t max_step = 250;
    thread.idle_streak =
        activity == EventActivity::work ? 0 : std::min(thread.idle_streak, UINT32_MAX - 1) + 1;
    const uint32_t steps = std::min(thread.idle_streak / events_per_step, max_step);
    if (activity != EventActivity::clock_read)
        return advance_clock(shared, thread, microsecond * (1 + steps));
    const ClockPace& pace = shared.settings.clock_pace;
    const int64_t cost = steps > 0 ? pace.get_read_cost(thread.idle_streak) : microsecond;
    advance_clock(shared, thread, std::max<int64_t>(cost + pace.get_jitter(thread.event_count), 0));
}

// The value of `clock` at the start of the run, or -1 if it does not follow virtual time.
constexpr int64_t get_clock_origin(const Settings& settings, clockid_t clock) {
    switch (clock) {
        case CLOCK_REALTIME:
        case CLOCK_REALTIME_COARSE:
        case CLOCK_REALTIME_ALARM:
        case CLOCK_TAI: return settings.epoch;
        case CLOCK_MONOTONIC:
        case CLOCK_MONOTONIC_COARSE:
        case CLOCK_MONOTONIC_RAW:
        case CLOCK_BOOTTIME:
        case CLOCK_BOOTTIME_ALARM: return uptime_at_start;
        default: return -1;
    }
}

constexpr bool is_valid(const timespec& time) {
    return time.tv_sec >= 0 && time.tv_nsec >= 0 && time.tv_nsec < second;
}

constexpr int64_t to_nanoseconds(const timespec& time) {
    return time.tv_sec >= INT64_MAX / second ? INT64_MAX : time.tv_sec * second + time.tv_nsec;
}
constexpr timespec to_timespec(int64_t nanoseconds) { return {nanoseconds / second, nanoseconds % second}; }
constexpr timespec to_timespec(const timeval& time) {
    return {time.tv_sec, std::clamp<int64_t>(time.tv_usec, -1, second) * microsecond};
}
constexpr timeval to_timeval(int64_t nanoseconds) {
    return {nanoseconds / second, nanoseconds % second / microsecond};
}

// The virtual time at which a clock that started at `origin` reads `time`.
constexpr VirtualTime to_virtual_time(int64_t origin, const timespec& time) {
    const int64_t clock_value = to_nanoseconds(time);
    return clock_value == INT64_MAX ? VirtualTime::never : VirtualTime{clock_value - origin};
}

constexpr Timestamp to_timestamp(const Settings& settings, VirtualTime time) {
    const timespec clock_value = to_timespec(value(time + settings.epoch));
    return {clock_value.tv_sec, static_cast<uint32_t>(clock_value.tv_nsec)};
}

// A relative timeout counts from the call's first attempt.
inline VirtualTime compute_deadline(SharedState& shared, int64_t nanoseconds) {
    const WaitState& wait = shared.get_current_thread().wait;
    return wait.attempts > 0 ? wait.deadline : shared.now + nanoseconds;
}

}  // namespace reprise
