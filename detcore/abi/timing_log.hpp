// What the host decides under measured timing: the order of steps, elapsed time, and resource usage.
//
// A step is one tenure of the token. A first run logs these values, and a run that follows it reads them
// back.
#pragma once

#include <sys/syscall.h>

#include <ctime>

#include "detcore/abi/raw_syscall.hpp"
#include "detcore/abi/shared_state.hpp"

namespace reprise {

// A real system call, since a guest has no vDSO but the stub.
inline int64_t read_host_clock(clockid_t clock) {
    timespec time{};
    raw_syscall(SYS_clock_gettime, {to_word(clock), to_word(&time)});
    return time.tv_sec * second + time.tv_nsec;
}

// What the guest's clock would show if it followed the host's exactly.
inline VirtualTime get_host_time(const TimingLog& log) {
    return VirtualTime{read_host_clock(CLOCK_MONOTONIC) - log.clock_origin};
}

// Lags the host's clock by about sample_interval, and by a tick at worst.
inline VirtualTime sample_host_time(TimingLog& log) {
    constexpr int64_t sample_interval = 50 * microsecond;
    constexpr uint32_t max_stride = 64;
    HostClockSampler& sampler = log.sampler;
    if (const uint32_t count = sampler.steps_to_skip.load(std::memory_order_relaxed); count > 0) {
        sampler.steps_to_skip.store(count - 1, std::memory_order_relaxed);
        return sampler.last_sample;
    }
    const VirtualTime time = get_host_time(log);
    const int64_t elapsed = time - std::exchange(sampler.last_sample, time);
    sampler.stride = elapsed < sample_interval / 2   ? std::min(2 * sampler.stride + 1, max_stride)
                     : elapsed > 4 * sample_interval ? sampler.stride / 4
                     : elapsed > sample_interval     ? sampler.stride / 2
                                                     : sampler.stride;
    sampler.steps_to_skip.store(sampler.stride, std::memory_order_relaxed);
    return time;
}

inline void force_clock_sample(TimingLog& log) {
    log.sampler.steps_to_skip.store(0, std::memory_order_relaxed);
}

// Whether the tracer must empty the output and fill the input before the next step.
inline bool needs_cycling(const TimingLog& log) {
    constexpr uint32_t margin = TimingLog::max_measurements_per_step + 2;
    return log.output.size() + margin > TimingLog::capacity ||
           (log.has_more_input && log.input_index + margin > log.input.size());
}

// Null at the end of the input.
inline TimingEntry* peek_entry(TimingLog& log) {
    return log.input_index < log.input.size() ? log.input.begin() + log.input_index : nullptr;
}

// At the end of the input it is the tracer, which then stops following.
inline Actor find_next_actor(TimingLog& log) {
    if (!log.is_following) return Actor::any;
    for (; const TimingEntry* entry = peek_entry(log); log.input_index++)
        if (entry->actor != Actor::measurement) return entry->actor;
    return Actor::tracer;
}

// For the new holder of the token. Afterwards the clock lags the last sample of the host's by less than
// `max_lag`.
inline void begin_step(SharedState& shared, Actor actor, int64_t max_lag) {
    TimingLog& log = shared.timing_log;
    int64_t gap = 0;
    if (!log.is_following) {
        // Round numbers compress better.
        const int64_t unit = max_lag / 4 + microsecond;
        if (const int64_t lag = sample_host_time(log) - shared.now; lag >= max_lag)
            gap = (lag - lag % unit) / microsecond;
    } else if (TimingEntry* entry = peek_entry(log)) {
        gap = std::exchange(entry->value, 0);
        if (--entry->step_count == 0) log.input_index++;
    }
    shared.now = shared.now + gap * microsecond;
    log.measurement_count = 0;
    if (gap == 0 && !log.output.empty() && log.output.end()[-1].actor == actor) {
        log.output.end()[-1].step_count++;
    } else {
        log.output.push_back({actor, 1, gap});
    }
}

// The int64 that `live` returns, or the one that it returned in the run being followed. Zero before measured
// timing begins, and past max_measurements_per_step.
int64_t measure(SharedState& shared, auto live) {
    TimingLog& log = shared.timing_log;
    if (!shared.token.is_active || ++log.measurement_count > TimingLog::max_measurements_per_step) return 0;
    int64_t measured = 0;
    if (!log.is_following) {
        measured = static_cast<int64_t>(live());
    } else if (const TimingEntry* entry = peek_entry(log);
               entry != nullptr && entry->actor == Actor::measurement) {
        measured = entry->value;
        log.input_index++;
    }
    log.output.push_back({Actor::measurement, 1, measured});
    return measured;
}

// Brings `cpu_time` up to what `read_nanoseconds` reports, in whole microseconds.
void measure_cpu_time(SharedState& shared, int64_t& cpu_time, auto read_nanoseconds) {
    cpu_time += microsecond * measure(shared, [&] {
                    return std::max<int64_t>(read_nanoseconds() - cpu_time, 0) / microsecond;
                });
}

}  // namespace reprise
