// A process's actions and a thread's mask. Sending and delivery are the tracer's.
#include "detcore/stub/runtime/runtime.hpp"

namespace reprise::stub {
namespace {

void check_set_size(size_t size) {
    if (size != sizeof(SignalSet)) finish_syscall(-EINVAL);
}

}  // namespace

long sys_rt_sigaction(Signal signal, const SignalAction* requested, SignalAction* old, size_t set_size) {
    check_set_size(set_size);
    if (!is_signal(signal) || (requested != nullptr && (to_signal_set(signal) & unblockable_signals) != 0))
        return -EINVAL;
    ProcessState& process = get_shared_state().get_current_process();
    const SignalAction previous = get_signal_action(process, signal);
    if (requested != nullptr) {
        get_signal_action(process, signal) = SignalAction(*requested);
        get_signal_action(process, signal).mask &= ~unblockable_signals;
        if (get_disposition(process, signal) == Disposition::ignore) {
            process.pending &= ~to_signal_set(signal);
            get_current_thread().pending &= ~to_signal_set(signal);
        }
    }
    if (old != nullptr) *old = previous;
    return 0;
}

long sys_rt_sigprocmask(int how, const SignalSet* change, SignalSet* old, size_t set_size) {
    check_set_size(set_size);
    SignalSet& mask = get_current_thread().mask;
    const SignalSet previous = mask;
    if (change != nullptr) {
        switch (how) {
            case SIG_BLOCK: mask |= *change; break;
            case SIG_UNBLOCK: mask &= ~*change; break;
            case SIG_SETMASK: mask = *change; break;
            default: return -EINVAL;
        }
        mask &= ~unblockable_signals;
    }
    return old != nullptr ? copy_to_guest(old, previous) : 0;
}

long sys_rt_sigpending(SignalSet* to, size_t set_size) {
    check_set_size(set_size);
    return copy_to_guest(to,
                         (get_current_thread().pending | get_shared_state().get_current_process().pending) &
                             get_current_thread().mask);
}

long sys_pause() {
    wait_for(WaitReason::signal, 0);
    return interrupted;
}

// Reprise restarts an interrupted call under its own number, so there is never one to continue.
long sys_restart_syscall() { return -EINTR; }

long sys_rt_sigsuspend(const SignalSet* mask, size_t set_size) {
    check_set_size(set_size);
    set_temporary_mask(get_current_thread(), *mask);
    return sys_pause();
}

long sys_sigaltstack(const stack_t* requested, stack_t* old) {
    constexpr size_t min_size = 2048;
    const stack_t previous = get_alternate_stack(get_current_thread(), get_frame().rsp);
    if (requested != nullptr) {
        const int mode = requested->ss_flags & ~auto_disarm;
        if (is_on_alternate_stack(get_current_thread(), get_frame().rsp)) return -EPERM;
        if (mode != 0 && mode != SS_ONSTACK && mode != SS_DISABLE) return -EINVAL;
        if (mode != SS_DISABLE && requested->ss_size < min_size) return -ENOMEM;
        get_current_thread().alternate_stack = mode == SS_DISABLE ? stack_t{} : *requested;
    }
    if (old != nullptr) *old = previous;
    return 0;
}

}  // namespace reprise::stub
