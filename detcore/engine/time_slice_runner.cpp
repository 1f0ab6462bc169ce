#include "detcore/engine/time_slice_runner.hpp"

#include "detcore/abi/event_commit.hpp"
#include "detcore/api/syscall_table.hpp"
#include "detcore/sched/handoff.hpp"
#include "tracer/ticker.hpp"

namespace reprise {
namespace {

// Fixed-length time slices would always end at the same point of a loop, possibly while it holds a lock.
int32_t get_event_budget(const ThreadState& thread) {
    constexpr uint64_t min_events = 2000;
    constexpr uint64_t jitter = 128;
    return static_cast<int32_t>(min_events + hash_words(thread.event_count) % jitter);
}

}  // namespace

bool TimeSliceRunner::run(Thread& thread) {
    begin(thread);
    return continue_from(StopReason::ready);
}

void TimeSliceRunner::run_first(Thread& thread) {
    begin(thread);
    // Real timing begins when the command has started and this time slice is over.
    if (options_.timing == Timing::real) shared_.time_slice.budget = 0;
    // A command that needs no stop would run past its computations.
    if (!options_.chaos.computations.empty()) shared_.time_slice.pause_at = 0;
    continue_from(wait_for_stop());
}

void TimeSliceRunner::begin(Thread& thread) {
    TimeSlice& slice = shared_.time_slice;
    slice.thread = thread.slot;
    slice.budget = get_event_budget(thread.state);
    slice.deadline = VirtualTime::never;
    slice.pause_at = UINT64_MAX;
    thread.slice_start = shared_.now;
    thread.state.yield_time = VirtualTime::never;
    thread.state.wait.accepts_handoff = false;
    decoder_.set_current(thread);
    preemptor_.arm_next_preemption();
}

bool TimeSliceRunner::continue_from(StopReason first_reason) {
    const std::unique_ptr<Switcher, decltype([](Switcher* each) { each->remove_traps(); })> trap_guard(
        &switcher_);
    std::optional<StopReason> reason = first_reason;
    while (reason == StopReason::ready) reason = advance(decoder_.get_current());

    if (reason == StopReason::blocked) scheduler_.block(decoder_.get_current());
    if (reason == StopReason::spinning) preemptor_.preempt_spinning(decoder_.get_current());
    if (reason == StopReason::preemption_due) preemptor_.preempt_by_force(decoder_.get_current());
    return reason == StopReason::transparent;
}

void TimeSliceRunner::prepare_parallel_slice() {
    // A CPU timer may be due at any moment, and the network's traffic moves only between time slices.
    const VirtualTime soon = shared_.now + millisecond;
    const VirtualTime other_work =
        options_.has_external_access() ? soon : std::max(deadlines_.get_next_while_running(), soon);
    constexpr int32_t event_budget = 20'000;
    TimeSlice& slice = shared_.time_slice;
    slice.budget = event_budget;
    slice.deadline = std::min(deadlines_.get_next_while_idle(), other_work);
    slice.may_hand_off = allows_handoff();
}

// A thread that yields until a delayed one goes on would otherwise stop ten thousand times in a second.
void TimeSliceRunner::lengthen_yield(Thread& thread) {
    const int64_t duration = scheduler_.get_delay_time() / 16;
    if (duration == 0 || scheduler_.has_starving_thread() ||
        !shared_.settings.corrections.contains(Correction::long_yields))
        return;
    advance_clock(shared_, thread.state,
                  std::clamp(deadlines_.get_next_while_running() - shared_.now, int64_t{0}, duration));
}

// Nothing if the thread is back with the scheduler.
std::optional<StopReason> TimeSliceRunner::advance(Thread& thread) {
    TimeSlice& slice = shared_.time_slice;
    slice.pause_at = UINT64_MAX;
    if (!delivery_.deliver(thread)) return std::nullopt;
    if (thread.resume_point == Thread::ResumePoint::user_code && is_time_slice_over(shared_)) {
        if (thread.registers.orig_rax == SYS_sched_yield) lengthen_yield(thread);
        slice.budget <= 0 ? scheduler_.yield_thread(thread) : scheduler_.requeue(thread);
        return std::nullopt;
    }
    if (options_.chaos.makes_switches() && switcher_.try_switch(thread)) return std::nullopt;

    slice.deadline = deadlines_.get_next_while_running();
    slice.may_hand_off = allows_handoff();
    if (thread.resume_point == Thread::ResumePoint::tracer_syscall) return attempt_syscall(thread);
    checkpoints_.before_resume(thread);
    if (shared_.token.is_active) return StopReason::transparent;
    decoder_.resume(thread);
    return wait_for_stop();
}

// False while something needs the tracer between any two time slices.
bool TimeSliceRunner::allows_handoff() const {
    return tasks_.threads.size() <= max_handoff_threads && signals_.signal_fds.empty() &&
           !options_.chaos.makes_switches();
}

StopReason TimeSliceRunner::attempt_syscall(Thread& thread) {
    if (is_preemption_due(shared_.time_slice, thread.state) && thread.state.wait.attempts == 0) {
        thread.rewind_syscall();
        return StopReason::preemption_due;
    }
    open_files_.remove_closed();
    const auto call = static_cast<uint16_t>(std::min<uint64_t>(thread.registers.orig_rax, syscall_limit));
    const SyscallArgs args = thread.get_syscall_args();
    const SyscallResult result = dispatcher_.dispatch(thread);
    if (thread.status == Thread::Status::ended) return StopReason::exited;
    if (result.kind == SyscallResult::Kind::waiting) return StopReason::blocked;

    // A call that always fails is no event.
    if (const SyscallRoute route = get_syscall_route(call, shared_.settings.corrections);
        route != SyscallRoute::denied && route != SyscallRoute::unknown)
        complete_syscall(shared_, call, args, result.result);
    events_.drain(thread);
    thread.resume_point = Thread::ResumePoint::user_code;
    if (result.kind == SyscallResult::Kind::result) thread.return_from_syscall(result.result);
    return StopReason::ready;
}

StopReason TimeSliceRunner::wait_for_stop() {
    for (;;) {
        const std::optional<ThreadStop> stopped = decoder_.wait();
        Thread& thread = stopped ? stopped->thread : get_running_thread(shared_, scheduler_);
        std::optional<StopReason> reason;
        if (stopped) {
            ptrace_.stop_count++;
            reason = decoder_.decode(thread, stopped->stop);
        }
        if (Ticker::take_tick()) {
            external_io_.check_interrupts();
            core_.update(1);
            if (!stopped) reason = preemptor_.on_tick(thread);
        }
        if (!reason) continue;
        if (*reason != StopReason::transparent) return *reason;
        thread.tracee.resume();
    }
}

}  // namespace reprise
