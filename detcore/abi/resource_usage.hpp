// What getrusage, wait4 and times report: fixed under virtual timing, and measured under real timing.
#pragma once

#include "detcore/abi/clock.hpp"
#include "detcore/abi/timing_log.hpp"

namespace reprise {

// Page residency depends on the host, so under virtual timing every process reports this.
constexpr int64_t virtual_resident_kib = 16 << 10;

// Logs each of the integer `fields`. A run that follows another gets that run's values in them instead.
template <typename... Fields>
void measure_fields(SharedState& shared, Fields&... fields) {
    ((fields = static_cast<Fields>(measure(shared, [&] { return fields; }))), ...);
}

// Divides the part of `cpu_time` that `usage` lacks between user and system time, so that neither decreases.
void update_cpu_usage(SharedState& shared, ResourceUsage& usage, int64_t cpu_time, auto read_system_time) {
    const int64_t increase = cpu_time - usage.get_cpu_time();
    if (shared.settings.is_real_timing && increase > 0)
        usage.system_time +=
            microsecond * measure(shared, [&] {
                return std::clamp<int64_t>(read_system_time() - usage.system_time, 0, increase) / microsecond;
            });
    usage.user_time = cpu_time - usage.system_time;
}

struct ContextSwitches {
    int64_t voluntary = 0, involuntary = 0;
};

// The host's counts include every ptrace stop. These are as if the CPU were shared in time slices of 4 ms.
constexpr ContextSwitches get_context_switches(const Settings& settings, const ResourceUsage& usage) {
    if (!settings.corrections.contains(Correction::usage_counters)) return {};
    return {usage.blocked_call_count, usage.get_cpu_time() / (4 * millisecond)};
}

constexpr rusage make_rusage(const Settings& settings, const ResourceUsage& usage) {
    rusage result{.ru_utime = to_timeval(usage.user_time), .ru_stime = to_timeval(usage.system_time)};
    result.ru_maxrss = settings.is_real_timing ? usage.peak_resident_kib : virtual_resident_kib;
    const ContextSwitches switches = get_context_switches(settings, usage);
    result.ru_nvcsw = switches.voluntary;
    result.ru_nivcsw = switches.involuntary;
    return result;
}

}  // namespace reprise
