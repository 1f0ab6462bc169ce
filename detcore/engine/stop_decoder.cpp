#include "detcore/engine/stop_decoder.hpp"

#include "detcore/abi/token.hpp"
#include "detcore/api/syscall_table.hpp"
#include "detcore/code/guard_stepper.hpp"
#include "detcore/code/trapped_instructions.hpp"
#include "detcore/sched/handoff.hpp"
#include "tracer/seccomp_filter.hpp"

namespace reprise {
namespace {

std::optional<StopReason> to_stop_reason(PointSearch::Progress progress) {
    if (progress == PointSearch::Progress::unrelated) return std::nullopt;
    return progress == PointSearch::Progress::found ? StopReason::preemption_due : StopReason::transparent;
}

}  // namespace

void StopDecoder::set_current(Thread& thread) {
    current_ = &thread;
    may_exec_ = false;
    shared_.time_slice.request = StubRequest::none;
}

void StopDecoder::resume(Thread& thread) {
    const Thread::ResumePoint resume_point =
        std::exchange(thread.resume_point, Thread::ResumePoint::user_code);
    if (thread.is_parked) return wake_parked(thread);
    if (shared_.token.is_active) thread.tracee.poke(GuestAddress{running_slot_address}, thread.slot);
    if (resume_point == Thread::ResumePoint::stub_syscall) {
        enter_stub(thread, &StubExports::syscall_entry);
    } else {
        thread.registers.orig_rax = no_syscall;
        thread.tracee.set_registers(thread.registers);
    }
    thread.tracee.resume();
}

// Does what the site's trampoline would have done.
void StopDecoder::enter_stub(Thread& thread, uint32_t StubExports::* entry) {
    Registers registers = thread.registers;
    if (entry == &StubExports::syscall_entry) {
        registers.rax = registers.orig_rax;
        registers.rcx = registers.rip;
    } else {
        thread.tracee.poke(GuestAddress{stub_frame_address + offsetof(StubFrame, rip)}, registers.rip);
    }
    registers.rip = value(ptrace_.segment.get_entry_address(entry));
    registers.orig_rax = no_syscall;
    thread.tracee.set_registers(registers);
}

std::optional<ThreadStop> StopDecoder::wait() {
    if (shared_.time_slice.may_hand_off && !may_exec_) return wait_among_parked();
    Tracee& tracee = current_->tracee;
    const std::optional<Stop> stop =
        may_exec_ ? tracee.wait_for_exec(current_->process.host_pid) : tracee.wait();
    return stop.transform([&](Stop found) { return ThreadStop{*current_, found}; });
}

// After a handoff the running thread is another, and a host signal can stop a parked one.
std::optional<ThreadStop> StopDecoder::wait_among_parked() {
    Thread* thread = &get_running_thread(shared_, scheduler_);
    if (!ptrace_.reaper.has_status(thread->tracee.id())) {
        // The death of another thread stays queued until that thread is scheduled.
        const std::optional<pid_t> stopped = ptrace_.reaper.collect_one();
        thread = stopped ? tasks_.find_host_thread(*stopped) : nullptr;
        if (thread == nullptr || thread->tracee.id() != stopped) return std::nullopt;
    }
    return ThreadStop{*thread, thread->tracee.wait_for_stop()};
}

bool StopDecoder::is_in_transition() const {
    return may_exec_ || !tasks_.has_command_started() || shared_.time_slice.request != StubRequest::none;
}

// For a stop that only the current thread can reach.
void StopDecoder::sync_current(const Thread& stopped) {
    apply_handoffs(shared_, scheduler_);
    current_ = &get_running_thread(shared_, scheduler_);
    current_->resume_point = Thread::ResumePoint::user_code;
    if (current_ != &stopped) throw make_stub_corruption_error();
}

StopReason StopDecoder::decode(Thread& thread, Stop stop) {
    code_.register_patch_free_mappings();
    if (const std::optional<StopReason> reason = to_stop_reason(debug_.intercept_stop(thread, stop)))
        return *reason;
    switch (stop.kind) {
        case Stop::Kind::syscall: return on_syscall(thread);
        case Stop::Kind::signal: return on_signal(thread);
        case Stop::Kind::exec: return on_exec(thread);
        default: return StopReason::transparent;
    }
}

StopReason StopDecoder::on_syscall(Thread& thread) {
    switcher_.remove_traps();
    TimeSlice& slice = shared_.time_slice;
    const StubRequest request = std::exchange(slice.request, StubRequest::none);
    if (request == StubRequest::handoff) {
        sync_current(get_running_thread(shared_, scheduler_));
        current_->resume_point = Thread::ResumePoint::stub_syscall;
        resume(*current_);
        return StopReason::transparent;
    }
    sync_current(thread);
    if (request == StubRequest::token && shared_.token.is_active) return StopReason::passing_token;
    if (request == StubRequest::upcall) {
        events_.drain(thread, true);
        may_exec_ = shared_.upcall.kind == UpcallKind::before_exec;
        return upcalls_.serve(thread) ? StopReason::transparent : StopReason::exited;
    }
    may_exec_ = false;
    thread.registers = thread.tracee.get_registers();
    events_.drain(thread);
    switch (request) {
        case StubRequest::declined:
            thread.resume_point = Thread::ResumePoint::tracer_syscall;
            return StopReason::ready;
        case StubRequest::finished: thread.return_from_syscall(slice.result); return StopReason::ready;
        case StubRequest::preempted: thread.rewind_syscall(); return StopReason::preemption_due;
        case StubRequest::waiting:
            thread.resume_point = Thread::ResumePoint::stub_syscall;
            return StopReason::blocked;
        default: return on_unpatched_syscall(thread);
    }
}

StopReason StopDecoder::on_unpatched_syscall(Thread& thread) {
    const uint64_t number = thread.registers.orig_rax = static_cast<uint32_t>(thread.registers.orig_rax);
    if (thread.tracee.get_event_message() == SeccompFilter::compat_syscall)
        throw RunEnded{
            ExitReason::refused,
            fmt::format("{} makes 32-bit system calls, which Reprise cannot run", thread.process.program)};
    if (!tasks_.has_command_started()) {
        // Until its first exec the process is Reprise's own.
        if (number != SYS_execve) return StopReason::transparent;
        paths_.set_initial_cwd(thread);
        host_queries_.apply_rlimits(thread.process.host_pid);
    } else if (!starts_in_stub(get_syscall_route(number, shared_.settings.corrections))) {
        thread.resume_point = Thread::ResumePoint::tracer_syscall;
        return StopReason::ready;
    } else {
        code_.register_trap_site(thread, GuestAddress{thread.registers.rip} - syscall_size);
    }
    enter_stub(thread, &StubExports::syscall_entry);
    return StopReason::transparent;
}

StopReason StopDecoder::on_signal(Thread& thread) {
    const siginfo_t info = thread.tracee.get_signal_info();
    if (!is_fault(info)) {
        // The kernel sends SIGPIPE and SIGXFSZ in the name of the process that wrote.
        if (info.si_code == SI_USER && info.si_pid == thread.process.host_pid) {
            signals_.send(thread, signals_.make_info(info.si_signo, SI_USER, thread.process));
        } else {
            thread.queue_host_signal(info);
        }
        return StopReason::transparent;
    }
    sync_current(thread);
    if (const std::optional<StopReason> reason = continue_search(thread, info)) return *reason;
    Registers& registers = thread.registers = thread.tracee.get_registers();
    const GuestAddress site{registers.rip};
    if (switcher_.handle_watchpoint(thread, info)) return StopReason::transparent;
    if (ptrace_.segment.is_in_stub(site)) {
        if (const auto fault = read_access_fault(thread, info);
            fault && semaphores_.try_access_in_stub(thread, *fault))
            return StopReason::transparent;
        // A bad pointer ends the call with an event, so a second fault before the next is the stub's own.
        if ((info.si_signo != SIGSEGV && info.si_signo != SIGBUS) ||
            std::exchange(last_stub_fault_, shared_.event_count) == shared_.event_count)
            throw make_stub_corruption_error();
        registers.rip = value(ptrace_.segment.get_entry_address(&StubExports::fault_entry));
        thread.tracee.set_registers(registers);
        return StopReason::transparent;
    }

    events_.drain(thread);
    if (switcher_.handle_trap(thread, info)) return StopReason::ready;
    const std::optional<AccessFault> fault = read_access_fault(thread, info);
    if (fault && semaphores_.try_access(thread, *fault)) return StopReason::ready;
    const bool is_in_guarded_code = fault && has_entered_guarded_code(thread, *fault);
    const std::optional<ReplacedInstruction> trapped =
        find_trapped_instruction(patcher_, thread, info, is_in_guarded_code);
    if (!trapped && is_in_guarded_code) {
        const std::optional<Stop> stop = step_through_guarded_code(thread, fault->guard);
        debug_.after_guarded_code(thread, !stop);
        return stop ? decode(thread, *stop) : StopReason::transparent;
    }
    if (!trapped) {
        forward_fault(patcher_, signals_, thread, info);
        return StopReason::ready;
    }
    if (trapped->kind == SiteKind::rdtsc || trapped->kind == SiteKind::rdtscp) {
        switcher_.remove_traps();
        const StubRequest request = std::exchange(shared_.time_slice.request, StubRequest::none);
        if (request == StubRequest::preempted) return StopReason::preemption_due;
        if (request == StubRequest::finished) {
            registers.rip += trapped->length;
            return StopReason::ready;
        }
    }
    if (try_emulate_in_stub(thread, *trapped)) return StopReason::transparent;
    emulate_random(events_, thread, *trapped);
    return StopReason::ready;
}

std::optional<StopReason> StopDecoder::continue_search(Thread& thread, const siginfo_t& fault) {
    return to_stop_reason(plan_.handle_fault(thread, fault));
}

bool StopDecoder::try_emulate_in_stub(Thread& thread, const ReplacedInstruction& trapped) {
    if (trapped.kind == SiteKind::cpuid) {
        enter_stub(thread, &StubExports::cpuid_trap_entry);
    } else if (trapped.kind == SiteKind::rdtsc || trapped.kind == SiteKind::rdtscp) {
        code_.register_trap_site(thread, GuestAddress{thread.registers.rip});
        enter_stub(thread, trapped.kind == SiteKind::rdtsc ? &StubExports::rdtsc_trap_entry
                                                           : &StubExports::rdtscp_trap_entry);
    } else {
        return false;
    }
    return true;
}

std::optional<StopReason> StopDecoder::decode_without_token(Thread& thread, Stop stop) {
    if (const std::optional<StopReason> reason = to_stop_reason(debug_.intercept_stop(thread, stop)))
        return reason;
    if (stop.kind == Stop::Kind::interrupt) return StopReason::transparent;
    thread.registers = thread.tracee.get_registers();
    if (stop.kind == Stop::Kind::syscall) {
        if (!starts_in_stub(get_syscall_route(static_cast<uint32_t>(thread.registers.orig_rax),
                                              shared_.settings.corrections)))
            return std::nullopt;
        return on_unpatched_syscall(thread);
    }
    const siginfo_t info = thread.tracee.get_signal_info();
    if (!is_fault(info)) {
        thread.queue_host_signal(info);
        return StopReason::transparent;
    }
    thread.is_parked = false;  // the tracer may not have seen the handoff that woke it
    if (const std::optional<StopReason> reason = continue_search(thread, info)) return reason;
    const std::optional<AccessFault> fault = read_access_fault(thread, info);
    const bool is_in_guarded_code = fault && has_entered_guarded_code(thread, *fault);
    const std::optional<ReplacedInstruction> trapped =
        find_trapped_instruction(patcher_, thread, info, is_in_guarded_code);
    if (!trapped && is_in_guarded_code) {
        const std::optional<Stop> next = step_through_guarded_code(thread, fault->guard);
        debug_.after_guarded_code(thread, !next);
        return next ? decode_without_token(thread, *next) : StopReason::transparent;
    }
    return trapped && try_emulate_in_stub(thread, *trapped) ? std::optional(StopReason::transparent)
                                                            : std::nullopt;
}

StopReason StopDecoder::on_exec(Thread& thread) {
    sync_current(thread);
    may_exec_ = false;
    shared_.exec.in_progress = true;
    events_.drain(thread, true);
    lifecycle_.complete_exec(thread);
    ptrace_.segment.grant_access(shared_.exec.user);
    ptrace_.segment.boot(thread.tracee);
    return StopReason::transparent;
}

}  // namespace reprise
