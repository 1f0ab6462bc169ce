#include "detcore/engine/watchdog.hpp"

#include <bit>

namespace reprise {

Watchdog::Decision Watchdog::on_tick(const Thread& thread) {
    if (options_.session.limits.cpu != 0)
        thread.process.real_cpu_time = read_host_cpu_time(thread.process.host_pid, CpuClock::sampled);
    const auto cpu_time = read_host_cpu_time(thread.process.host_pid, CpuClock::exact);
    if (stall_detector_.detect_stall(thread.state, cpu_time) && !external_io_.is_following() &&
        shared_.event_count != events_seen_) {
        events_seen_ = shared_.event_count;
        return {.force_preemption = true, .is_between_events = true};
    }
    if (std::exchange(events_seen_, shared_.event_count) != shared_.event_count) {
        ticks_without_event_ = 0;
        return {};
    }
    if (++ticks_without_event_ == 1) cpu_time_at_start_ = cpu_time;
    const auto compute_time = cpu_time - cpu_time_at_start_;

    // A search that takes this long will not end.
    if (plan_.is_searching(thread))
        return {.force_preemption = compute_time >= 100 * starvation_timeout || !external_io_.is_following()};

    // The followed schedule has a preemption here; let the thread run as long as it did then.
    if (is_preemption_due(shared_.time_slice, thread.state))
        return {.force_preemption = compute_time >= starvation_timeout, .compute_time = compute_time};

    // With no thread waiting, preemption cannot change the result. The exception is a benchmark that doubles
    // its work until the clock advances.
    constexpr uint32_t benchmark_clock_reads = 16;
    const bool is_awaited =
        thread.state.idle_streak >= benchmark_clock_reads || scheduler_.has_starving_thread() ||
        external_io_.has_pending_input() ||
        std::min(deadlines_.get_next_while_idle(), shared_.time_slice.deadline) != VirtualTime::never;
    if (!is_awaited) return {};
    constexpr auto signal_timeout = std::chrono::milliseconds(200);
    constexpr int following_timeout_factor = 10;
    if (compute_time >= (external_io_.is_following() ? following_timeout_factor * starvation_timeout
                                                     : starvation_timeout) ||
        (external_io_.has_signals() && compute_time >= signal_timeout))
        return {.force_preemption = true, .compute_time = compute_time};

    // A single step costs about 15 microseconds. Probe length and interval both grow fourfold, which keeps
    // the overhead at a few percent.
    constexpr size_t steps_per_tick = 16;
    constexpr uint64_t max_probe_ticks = 1024;
    if (ticks_without_event_ == 1) return {.probe_steps = std::max(thread.spin_loop_length, steps_per_tick)};
    const bool is_due =
        std::has_single_bit(ticks_without_event_) && std::countr_zero(ticks_without_event_) % 2 == 0;
    return {.probe_steps = is_due && ticks_without_event_ <= max_probe_ticks
                               ? steps_per_tick * ticks_without_event_
                               : 0};
}

}  // namespace reprise
