// Clocks and sleeps.
#include "detcore/abi/resource_usage.hpp"
#include "detcore/stub/runtime/runtime.hpp"

namespace reprise::stub {
namespace {

// Negative clock ids name the CPU clock of a process or thread, zero being the caller's.
bool is_own_cpu_clock(clockid_t clock, GuestId id, bool is_thread_clock) {
    const GuestId owner{~(clock >> 3)};
    return clock < 0 && ((clock & 4) != 0) == is_thread_clock && (owner == id || owner == GuestId::none);
}

int64_t read_cpu_clock(int64_t& cpu_time, clockid_t host_clock) {
    measure_cpu_time(get_shared_state(), cpu_time, [&] { return read_host_clock(host_clock); });
    return cpu_time;
}

int64_t read_clock(clockid_t clock) {
    get_current_event().idle = true;
    ProcessState& process = get_shared_state().get_current_process();
    if (const int64_t origin = get_clock_origin(get_settings(), clock); origin >= 0)
        return value(get_shared_state().now + origin);
    if (clock == CLOCK_PROCESS_CPUTIME_ID || is_own_cpu_clock(clock, process.id, false))
        return read_cpu_clock(process.cpu_time, CLOCK_PROCESS_CPUTIME_ID);
    if (clock == CLOCK_THREAD_CPUTIME_ID || is_own_cpu_clock(clock, get_current_thread().id, true))
        return read_cpu_clock(get_current_thread().cpu_time, CLOCK_THREAD_CPUTIME_ID);
    if (clock < 0) delegate_to_tracer();
    finish_syscall(-EINVAL);
}

rusage read_host_usage(int who) {
    rusage usage{};
    reprise::raw_syscall(SYS_getrusage, {to_word(who), to_word(&usage)});
    return usage;
}

// `who` is RUSAGE_SELF or RUSAGE_THREAD.
ResourceUsage read_cpu_usage(int who) {
    const bool is_thread = who == RUSAGE_THREAD;
    ResourceUsage& usage =
        is_thread ? get_current_thread().usage : get_shared_state().get_current_process().usage;
    update_cpu_usage(get_shared_state(), usage,
                     read_clock(is_thread ? CLOCK_THREAD_CPUTIME_ID : CLOCK_PROCESS_CPUTIME_ID),
                     [who] { return to_nanoseconds(to_timespec(read_host_usage(who).ru_stime)); });
    return usage;
}

// The host's ru_maxrss includes the stub's pages, so the tracer measures the peak. Only a page fault can
// raise it.
int64_t read_peak_resident_kib() {
    ProcessState& process = get_shared_state().get_current_process();
    const auto has_faulted = [&process] {
        const rusage host = read_host_usage(RUSAGE_SELF);
        const int64_t fault_count = host.ru_minflt + host.ru_majflt;
        return std::exchange(process.host_fault_count, fault_count) != fault_count;
    };
    if (get_settings().is_real_timing && measure(get_shared_state(), has_faulted) != 0)
        upcall(UpcallKind::measure_peak_memory);
    return process.usage.peak_resident_kib;
}

long sleep_until(VirtualTime deadline, timespec* remaining) {
    if (get_shared_state().now >= deadline) {
        // Even the shortest sleep lets others run.
        if (get_current_thread().wait.attempts == 0) return sys_sched_yield();
        return 0;
    }
    wait_for(WaitReason::time, 0, deadline);
    if (remaining != nullptr) copy_to_guest(remaining, to_timespec(get_remaining_time(deadline)));
    return interrupted;
}

constexpr clock_t to_ticks(int64_t nanoseconds) { return nanoseconds / (10 * millisecond); }

}  // namespace

long sys_clock_gettime(clockid_t clock, timespec* to) {
    return copy_to_guest(to, to_timespec(read_clock(clock)));
}

long sys_clock_getres(clockid_t clock, timespec* to) {
    if (clock >= 0) read_clock(clock);
    return to != nullptr ? copy_to_guest(to, timespec{0, 1}) : 0;
}

long sys_gettimeofday(timeval* to, struct timezone* zone) {
    if (zone != nullptr) *zone = {};
    return to != nullptr ? copy_to_guest(to, to_timeval(read_clock(CLOCK_REALTIME))) : 0;
}

long sys_time(time_t* to) {
    const time_t now = read_clock(CLOCK_REALTIME) / second;
    if (to != nullptr) *to = now;
    return now;
}

long sys_nanosleep(const timespec* duration, timespec* remaining) {
    return duration != nullptr ? sleep_until(compute_deadline(duration), remaining) : -EFAULT;
}

long sys_clock_nanosleep(clockid_t clock, unsigned flags, const timespec* time, timespec* remaining) {
    const int64_t origin = get_clock_origin(get_settings(), clock);
    if (origin < 0) return -EINVAL;
    if ((flags & TIMER_ABSTIME) == 0) return sys_nanosleep(time, remaining);
    return is_valid(*time) ? sleep_until(to_virtual_time(origin, *time), nullptr) : -EINVAL;
}

// The virtual clock needs no adjustment, so it is reported as synchronized.
long sys_clock_adjtime(clockid_t clock, timex* status) {
    const int64_t now = read_clock(clock);
    if (clock != CLOCK_REALTIME) return -EOPNOTSUPP;
    if (status->modes != 0 && status->modes != ADJ_OFFSET_SS_READ) {
        send_diagnostic(UpcallKind::hint, "the guest tried to adjust the clock, which Reprise denies");
        return -EPERM;
    }
    timex result;
    std::memset(&result, 0, sizeof result);
    result.modes = status->modes;
    result.constant = 2;
    result.precision = 1;
    result.tolerance = 500L << 16;
    result.tick = 10'000;
    result.time = to_timeval(now);
    copy_to_guest(status, result);
    return TIME_OK;
}

long sys_adjtimex(timex* status) { return sys_clock_adjtime(CLOCK_REALTIME, status); }

long sys_times(tms* to) {
    if (to != nullptr) {
        const ResourceUsage own = read_cpu_usage(RUSAGE_SELF);
        const ResourceUsage& children = get_shared_state().get_current_process().children_usage;
        copy_to_guest(to, tms{to_ticks(own.user_time), to_ticks(own.system_time),
                              to_ticks(children.user_time), to_ticks(children.system_time)});
    }
    return to_ticks(read_clock(CLOCK_MONOTONIC));
}

long sys_getrusage(int who, rusage* to) {
    if (who == RUSAGE_CHILDREN)
        return copy_to_guest(
            to, make_rusage(get_settings(), get_shared_state().get_current_process().children_usage));
    if (who != RUSAGE_SELF && who != RUSAGE_THREAD) return -EINVAL;
    const int64_t peak_resident_kib = read_peak_resident_kib();
    ResourceUsage usage = read_cpu_usage(who);
    usage.peak_resident_kib = peak_resident_kib;
    return copy_to_guest(to, make_rusage(get_settings(), usage));
}

}  // namespace reprise::stub
