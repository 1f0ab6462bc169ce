// Alarms, interval timers, POSIX timers, timerfd, and other threads' CPU clocks.
#include "detcore/dispatch/handler_helpers.hpp"
#include "detcore/process/signals.hpp"
#include "detcore/syscalls/handlers.hpp"

namespace reprise::syscalls {
namespace {

itimerspec get_timer_setting(const Timer& timer) {
    return {to_timespec(timer.get_interval()), to_timespec(timer.get_remaining_time())};
}

std::optional<int64_t> get_absolute_origin(Thread& thread, clockid_t clock, unsigned flags) {
    if ((flags & TIMER_ABSTIME) == 0) return std::nullopt;
    return std::max(get_clock_origin(thread.shared.settings, clock), int64_t{0});
}

itimerval to_itimerval(const Timer& timer) {
    const int64_t left = timer.get_remaining_time();
    return {to_timeval(timer.get_interval()), to_timeval(left > 0 ? std::max(left, microsecond) : 0)};
}

siginfo_t* find_queued_timer_signal(SignalQueue& queue, SignalSet pending, int id) {
    const auto found = std::ranges::find_if(queue, [&](const siginfo_t& info) {
        return info.si_code == SI_TIMER && info.si_timerid == id &&
               (pending & to_signal_set(info.si_signo)) != 0;
    });
    return found != queue.end() ? &*found : nullptr;
}

PosixTimer* find_posix_timer(Thread& thread, int id) {
    const auto found = thread.process.posix_timers.find(id);
    return found != thread.process.posix_timers.end() ? &found->second : nullptr;
}

class TimerFd : public EmulatedFile {
public:
    TimerFd(Timers& timers, clockid_t on_clock) : clock(on_clock), timers_(timers) {
        timer.init(timers, nullptr, [this](int64_t periods) {
            set_expirations(expirations_ + static_cast<uint64_t>(periods));
        });
    }

    SyscallResult read(Thread& thread, const FileDescription& file, GuestAddress to, size_t size) override {
        if (size < sizeof expirations_) return -EINVAL;
        timers_.fire_due();
        if (expirations_ == 0) return wait_until_readable(thread, file);
        copy_out(thread, RemotePtr<uint64_t>{to}, expirations_);
        set_expirations(0);
        return sizeof expirations_;
    }

    std::string get_link_target() const override { return "anon_inode:[timerfd]"; }

    void set_expirations(uint64_t count) {
        expirations_ = count;
        set_ready(count > 0);
    }

    Timer timer;
    clockid_t clock;

private:
    Timers& timers_;
    uint64_t expirations_ = 0;
};

class TimerHandlers {
public:
    TimerHandlers(TaskTable& tasks, Timers& timers, OpenFiles& open_files, Signals& signals)
        : tasks_(tasks), timers_(timers), open_files_(open_files), signals_(signals) {}

    SyscallResult sys_clock_gettime(Thread& thread, clockid_t clock, RemotePtr<timespec> to) {
        const int64_t* time = find_cpu_clock(thread, clock);
        return time != nullptr ? copy_out(thread, to, to_timespec(*time)) : -EINVAL;
    }

    SyscallResult sys_alarm(Thread& thread, unsigned seconds) {
        Timer& timer = get_interval_timer(thread, ITIMER_REAL);
        const int64_t left = timer.get_remaining_time();
        apply_setting(thread, timer, {.it_value = {seconds, 0}}, std::nullopt, {});
        return left > 0 ? std::max((left + second / 2) / second, int64_t{1}) : 0;
    }

    SyscallResult sys_getitimer(Thread& thread, int which, RemotePtr<itimerval> to) {
        if (which < ITIMER_REAL || which > ITIMER_PROF) return -EINVAL;
        get_event_details(thread.shared).idle = true;
        return copy_out(thread, to, to_itimerval(get_interval_timer(thread, which)));
    }

    SyscallResult sys_setitimer(Thread& thread, int which, RemotePtr<const itimerval> requested,
                                RemotePtr<itimerval> old) {
        if (which < ITIMER_REAL || which > ITIMER_PROF) return -EINVAL;
        const itimerval setting = requested ? thread.read(requested) : itimerval{};
        Timer& timer = get_interval_timer(thread, which);
        const itimerval before = to_itimerval(timer);
        const long result =
            apply_setting(thread, timer, {to_timespec(setting.it_interval), to_timespec(setting.it_value)},
                          std::nullopt, {});
        return result != 0 ? result : copy_out_if_nonnull(thread, old, before);
    }

    SyscallResult sys_timer_create(Thread& thread, clockid_t clock, RemotePtr<const sigevent> requested,
                                   RemotePtr<int> to) {
        Process& process = thread.process;
        const int id = process.next_timer_id;
        const sigevent notification =
            requested ? thread.read(requested) : sigevent{{id}, SIGALRM, SIGEV_SIGNAL};
        const int64_t* cpu_clock = find_cpu_clock(thread, clock);
        if ((cpu_clock == nullptr && get_clock_origin(thread.shared.settings, clock) < 0) ||
            !is_valid_sigevent(thread, notification))
            return -EINVAL;
        thread.write(to, process.next_timer_id++);
        PosixTimer& created = process.posix_timers[id];
        created.clock = clock;
        created.timer.init(timers_, cpu_clock, [this, &process, id, notification](int64_t periods) {
            signal_expiry(process, id, notification, periods);
        });
        return 0;
    }

    SyscallResult sys_timer_settime(Thread& thread, int id, unsigned flags,
                                    RemotePtr<const itimerspec> requested, RemotePtr<itimerspec> old) {
        PosixTimer* found = find_posix_timer(thread, id);
        if (found == nullptr || !requested) return -EINVAL;
        if (!found->timer.uses_clock(nullptr)) thread.measure_cpu_time();
        return apply_setting(thread, found->timer, thread.read(requested),
                             get_absolute_origin(thread, found->clock, flags), old);
    }

    SyscallResult sys_timer_gettime(Thread& thread, int id, RemotePtr<itimerspec> to) {
        const PosixTimer* found = find_posix_timer(thread, id);
        return found != nullptr ? copy_out(thread, to, get_timer_setting(found->timer)) : -EINVAL;
    }

    SyscallResult sys_timer_getoverrun(Thread& thread, int id) {
        const PosixTimer* found = find_posix_timer(thread, id);
        return found != nullptr ? found->overruns : -EINVAL;
    }

    SyscallResult sys_timer_delete(Thread& thread, int id) {
        return thread.process.posix_timers.erase(id) != 0 ? 0 : -EINVAL;
    }

    SyscallResult sys_timerfd_create(Thread& thread, clockid_t clock, unsigned flags) {
        if (get_clock_origin(thread.shared.settings, clock) < 0) return -EINVAL;
        return EmulatedFile::open(open_files_, thread, std::make_unique<TimerFd>(timers_, clock), flags);
    }

    SyscallResult sys_timerfd_settime(Thread& thread, Fd fd, unsigned flags,
                                      RemotePtr<const itimerspec> requested, RemotePtr<itimerspec> old) {
        auto* found = find_file_state<TimerFd>(open_files_, thread, fd);
        if (found == nullptr) return get_bad_fd_error(thread, fd);
        if ((flags & ~unsigned{TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET}) != 0) return -EINVAL;
        const itimerspec setting = thread.read(requested);
        found->set_expirations(0);
        return apply_setting(thread, found->timer, setting, get_absolute_origin(thread, found->clock, flags),
                             old);
    }

    SyscallResult sys_timerfd_gettime(Thread& thread, Fd fd, RemotePtr<itimerspec> to) {
        const auto* found = find_file_state<TimerFd>(open_files_, thread, fd);
        return found != nullptr ? copy_out(thread, to, get_timer_setting(found->timer))
                                : get_bad_fd_error(thread, fd);
    }

private:
    // Null if it is no CPU clock, or its owner is gone.
    const int64_t* find_cpu_clock(Thread& caller, clockid_t clock) {
        caller.measure_cpu_time();
        if (clock == CLOCK_PROCESS_CPUTIME_ID) return &caller.process.state.cpu_time;
        if (clock == CLOCK_THREAD_CPUTIME_ID) return &caller.state.cpu_time;
        if (clock >= 0) return nullptr;
        const GuestId id{~(clock >> 3)};
        Thread* owner = id == GuestId::none ? &caller : tasks_.find_thread(id);
        if (owner == nullptr) return nullptr;
        owner->measure_cpu_time();
        return (clock & 4) != 0 ? &owner->state.cpu_time : &owner->process.state.cpu_time;
    }

    // `origin` is set for an absolute `setting`: the value of the timer's clock at virtual time 0.
    long apply_setting(Thread& thread, Timer& timer, const itimerspec& setting, std::optional<int64_t> origin,
                       RemotePtr<itimerspec> old) {
        if (!is_valid(setting.it_value) || !is_valid(setting.it_interval)) return -EINVAL;
        copy_out_if_nonnull(thread, old, get_timer_setting(timer));
        const int64_t first = to_nanoseconds(setting.it_value);
        timer.disarm();
        if (first != 0)
            timer.arm(
                value(origin ? to_virtual_time(*origin, setting.it_value) : VirtualTime{timer.now()} + first),
                to_nanoseconds(setting.it_interval));
        timers_.fire_due();
        return 0;
    }

    Timer& get_interval_timer(Thread& thread, int which) {
        Process& process = thread.process;
        if (which != ITIMER_REAL) process.measure_cpu_time(thread.shared);
        const auto [entry, is_new] = process.interval_timers.try_emplace(which);
        const int signal = which == ITIMER_REAL ? SIGALRM : which == ITIMER_VIRTUAL ? SIGVTALRM : SIGPROF;
        if (is_new)
            entry->second.init(timers_, which == ITIMER_REAL ? nullptr : &process.state.cpu_time,
                               [this, &process, signal](int64_t /*periods*/) {
                                   signals_.send(process, make_siginfo(signal, SI_KERNEL));
                               });
        return entry->second;
    }

    // A timer has at most one signal queued; further expirations count as overruns.
    void signal_expiry(Process& process, int id, const sigevent& notification, int64_t periods) {
        if (notification.sigev_notify == SIGEV_NONE) return;
        int& overruns = process.posix_timers[id].overruns;
        siginfo_t* queued = find_queued_timer_signal(process.signals, process.state.pending, id);
        for (const auto& thread : process.threads)
            if (queued == nullptr)
                queued = find_queued_timer_signal(thread->signals, thread->state.pending, id);
        overruns = static_cast<int>(
            std::min<int64_t>(periods + (queued != nullptr ? queued->si_overrun : -1), INT32_MAX));
        if (queued != nullptr) {
            queued->si_overrun = overruns;
            return;
        }
        siginfo_t info = make_siginfo(notification.sigev_signo, SI_TIMER);
        info.si_timerid = id;
        info.si_overrun = overruns;
        info.si_value = notification.sigev_value;
        if (notification.sigev_notify != SIGEV_THREAD_ID) {
            signals_.send(process, info);
        } else if (Thread* target = tasks_.find_thread(GuestId{notification._sigev_un._tid})) {
            signals_.send(*target, info);
        }
    }

    bool is_valid_sigevent(const Thread& thread, const sigevent& notification) {
        if (notification.sigev_notify == SIGEV_NONE) return true;
        if (notification.sigev_notify != SIGEV_THREAD_ID)
            return static_cast<unsigned>(notification.sigev_notify) <= SIGEV_THREAD &&
                   is_signal(notification.sigev_signo);
        const Thread* target = tasks_.find_thread(GuestId{notification._sigev_un._tid});
        return target != nullptr && &target->process == &thread.process &&
               is_signal(notification.sigev_signo);
    }

    TaskTable& tasks_;
    Timers& timers_;
    OpenFiles& open_files_;
    Signals& signals_;
};

}  // namespace

void add_timer_handlers(HandlerTable& table, TaskTable& tasks, Timers& timers, OpenFiles& open_files,
                        Signals& signals) {
    table.add<TimerHandlers>(tasks, timers, open_files, signals);
}

}  // namespace reprise::syscalls
