#include "detcore/process/signal_delivery.hpp"

#include "detcore/abi/event_commit.hpp"
#include "detcore/process/lifecycle.hpp"
#include "detcore/process/signal_fd.hpp"
#include "detcore/process/signals.hpp"
#include "detcore/task/process_groups.hpp"
#include "tracer/signal_frame.hpp"

namespace reprise {
namespace {

// Decides whether the interrupted call fails or is made again.
void resolve_syscall_restart(Thread& thread, const SignalAction* handler) {
    const std::optional<long> restart_code = std::exchange(thread.restart_code, std::nullopt);
    if (!restart_code) return;
    if (handler == nullptr || *restart_code == always_restarted ||
        (*restart_code == restartable && (handler->flags & SA_RESTART) != 0)) {
        thread.rewind_syscall();
    } else {
        thread.registers.rax = static_cast<uint64_t>(-EINTR);
    }
}

bool push_frame(Thread& thread, const SignalAction& action, const siginfo_t& info) {
    ThreadState& state = thread.state;
    const uint64_t rsp = thread.registers.rsp;
    const GuestAddress alternate{reinterpret_cast<uint64_t>(state.alternate_stack.ss_sp)};
    const bool on_alternate_stack = is_on_alternate_stack(state, rsp);
    const bool switches_stack =
        (action.flags & SA_ONSTACK) != 0 && state.alternate_stack.ss_size != 0 && !on_alternate_stack;
    const HandlerCall call{
        GuestAddress{action.handler}, GuestAddress{action.restorer},
        switches_stack ? alternate + state.alternate_stack.ss_size : GuestAddress{rsp} - RED_ZONE_SIZE,
        switches_stack || on_alternate_stack ? alternate : GuestAddress::null};
    const SignalContext context{state.has_saved_mask ? state.saved_mask : state.mask,
                                get_alternate_stack(state, rsp)};
    for (const bool is_last_try : {false, true}) {
        try {
            push_signal_frame(thread.tracee, thread.process.memory, thread.registers, call, info, context);
            return true;
        } catch (const BadAddress&) {
            // A stack grows only when its own process touches it.
            if (!is_last_try && call.stack_limit == GuestAddress::null)
                thread.inject_syscall(SYS_getcpu, {0, value(call.stack_top - signal_frame_size)});
        }
    }
    return false;
}

// A handler runs only after the syscall returns, which it does at its next attempt.
SignalSet get_deliverable_now(Thread& thread) {
    SignalSet due = get_deliverable_signals(thread.shared, thread.state);
    if (due == 0 || thread.resume_point == Thread::ResumePoint::user_code) return due;
    for (int signal = 1; signal <= signal_count; signal++)
        if (get_disposition(thread.process.state, signal) == Disposition::handle)
            due &= ~to_signal_set(signal);
    return due;
}

}  // namespace

void SignalDelivery::call_handler(Thread& thread, const siginfo_t& info) {
    const int signal = info.si_signo;
    ThreadState& state = thread.state;
    SignalAction& action = get_signal_action(thread.process.state, signal);
    if (is_external_signal(info)) get_event_details(thread.shared).source = Source::external_signal;
    events_.emit(thread, call_signal, {static_cast<uint64_t>(signal)}, 0);
    resolve_syscall_restart(thread, &action);
    if (!push_frame(thread, action, info)) {
        if (signal == SIGSEGV) action.handler = default_handler;
        return signals_.force(thread, make_siginfo(SIGSEGV, SI_KERNEL));
    }
    state.has_saved_mask = false;
    state.mask |= action.mask | ((action.flags & SA_NODEFER) != 0 ? 0 : to_signal_set(signal));
    if ((action.flags & SA_RESETHAND) != 0) action.handler = default_handler;
    if ((state.alternate_stack.ss_flags & auto_disarm) != 0) state.alternate_stack = {};
}

bool SignalDelivery::deliver(Thread& thread) {
    Process& process = thread.process;
    while (process.fatal_signal == 0) {
        const std::optional<siginfo_t> info = dequeue_signal(thread, get_deliverable_now(thread));
        if (!info) break;
        switch (get_disposition(process.state, info->si_signo)) {
            case Disposition::ignore: break;
            case Disposition::handle: call_handler(thread, *info); break;
            case Disposition::terminate: process.fatal_signal = info->si_signo; break;
            case Disposition::stop:
                // Nobody would continue it.
                if (info->si_signo != SIGSTOP && is_orphaned(tasks_, process.group)) break;
                signals_.stop_process(process, info->si_signo);
                scheduler_.requeue(thread);
                return false;
        }
    }
    if (process.fatal_signal != 0) {
        lifecycle_.exit_process(thread, process.fatal_signal);
        return false;
    }
    if (thread.resume_point == Thread::ResumePoint::user_code) {
        resolve_syscall_restart(thread, nullptr);
        restore_mask(thread.state);
    }
    for (SignalFd* listener : signals_.signal_fds) listener->update_readiness(thread);
    return true;
}

}  // namespace reprise
