#include "detcore/engine/preemptor.hpp"

#include <asm/processor-flags.h>

#include "detcore/abi/event_commit.hpp"
#include "tracer/spin_probe.hpp"

namespace reprise {

const ForcedPreemption* Preemptor::find_next_planned() const {
    if (!options_.schedule_to_follow || !external_io_.is_following()) return nullptr;
    const std::vector<ForcedPreemption>& planned = options_.schedule_to_follow->forced_preemptions;
    const size_t index = result_.schedule.forced_preemptions.size();
    return index < planned.size() ? &planned[index] : nullptr;
}

void Preemptor::arm_next_preemption() {
    TimeSlice& slice = shared_.time_slice;
    slice.preempt_thread = GuestId::none;
    const ForcedPreemption* next = find_next_planned();
    if (next == nullptr || next->point) return;
    slice.preempt_thread = next->thread;
    slice.preempt_after = next->after_event;
}

void Preemptor::abandon_plan() {
    result_.first_missed_preemption = plan_.find_first_miss();
    if (options_.is_replay() && result_.first_missed_preemption) throw RunEnded{ExitReason::interrupted, {}};
    plan_.clear();
}

CaptureResult Preemptor::capture(Thread& thread, std::chrono::nanoseconds duration) {
    if (plan_.is_searching(thread)) {
        thread.tracee.interrupt();
        if (const Stop stop = thread.tracee.wait_for_stop(); stop.kind != Stop::Kind::interrupt) return stop;
        if (!is_stub_address(thread.tracee.get_registers().rip)) plan_.try_end_search(thread);
        thread.tracee.resume();
        return CaptureAbandoned{};
    }
    MemoryBaseline& baseline = thread.process.address_space->baseline;
    CaptureResult result = capture_execution_point(thread, &patcher_);
    // A memory bound would count the fork's pages.
    if (options_.session.memory_bytes) baseline.fork.reset();
    if (const auto* point = std::get_if<ExecutionPoint>(&result))
        captured_[thread.id] = {thread.id, thread.state.event_count, duration.count(), *point, true};
    return result;
}

std::optional<StopReason> Preemptor::on_tick(Thread& thread) {
    // The time that a debugger takes says nothing about the guest, and a probe would miss its watchpoints.
    if (DebugDriver& debug = decoder_.get_debug_driver(); debug.is_debugging(thread)) {
        debug.on_tick();
        return std::nullopt;
    }
    const bool is_sample_due = sampler_.on_tick(thread);
    const Watchdog::Decision decision = watchdog_.on_tick(thread);
    if (decoder_.is_in_transition() ||
        (!decision.force_preemption && decision.probe_steps == 0 && !is_sample_due))
        return std::nullopt;

    // A search and the switcher's breakpoints would get in each other's way.
    if (decision.force_preemption && !decision.is_between_events && !options_.chaos.makes_switches() &&
        !(is_preemption_due(shared_.time_slice, thread.state) && external_io_.is_following())) {
        const CaptureResult result = capture(thread, decision.compute_time);
        if (const Stop* stop = std::get_if<Stop>(&result)) return decoder_.decode(thread, *stop);
        if (std::holds_alternative<CaptureAbandoned>(result)) return std::nullopt;
        decoder_.sync_current(thread);
        return StopReason::preemption_due;
    }

    const uint64_t events = shared_.event_count;
    thread.tracee.interrupt();
    if (const Stop stop = thread.tracee.wait_for_stop(); stop.kind != Stop::Kind::interrupt)
        return decoder_.decode(thread, stop);
    const Registers registers = thread.tracee.get_registers();
    const bool is_busy = ptrace_.segment.is_in_stub(GuestAddress{registers.rip}) ||
                         is_restarting(registers) || shared_.time_slice.request != StubRequest::none;
    // A trap that has been hit but not reported has left rip inside an instruction.
    const bool is_at_trap = switcher_.has_traps() && thread.tracee.has_pending_signal();
    if (is_busy || is_at_trap || shared_.event_count != events) return StopReason::transparent;
    if (decision.is_between_events) {
        shared_.time_slice.preempt_thread = thread.id;
        shared_.time_slice.preempt_after = thread.state.event_count;
        return StopReason::transparent;
    }
    decoder_.sync_current(thread);
    thread.registers = registers;
    events_.drain(thread);
    if (is_sample_due) sampler_.sample_stack(thread);
    if (!decision.force_preemption) {
        const ProbeResult probe =
            probe_for_spin(thread.tracee, thread.process.memory, ptrace_.segment, decision.probe_steps);
        if (probe.stop) return decoder_.decode(thread, *probe.stop);
        if (probe.cycle_length == 0) return StopReason::transparent;
        thread.spin_loop_length = probe.cycle_length;
    }
    thread.registers = thread.tracee.get_registers();
    return decision.force_preemption ? StopReason::preemption_due : StopReason::spinning;
}

ForcedPreemption Preemptor::describe_preemption(const Thread& thread) {
    if (auto captured = captured_.extract(thread.id)) return std::move(captured.mapped());
    if (const ForcedPreemption* due = plan_.find_due(thread)) return *due;
    if (const ForcedPreemption* next = find_next_planned();
        next != nullptr && is_preemption_due(shared_.time_slice, thread.state))
        return *next;
    return {thread.id, thread.state.event_count,
            std::chrono::nanoseconds(Watchdog::starvation_timeout).count(), std::nullopt,
            !options_.chaos.makes_switches()};
}

void Preemptor::emit_preemption(Thread& thread, bool is_forced) {
    events_.emit(thread, call_preempted, {is_forced ? 1U : 0U}, 0);
    // Threads with expired deadlines run first.
    timers_.fire_due();
    scheduler_.wake_due();
}

void Preemptor::preempt_by_force(Thread& thread) {
    events_.drain(thread);
    scheduler_.wake_due();
    const ForcedPreemption& preemption =
        result_.schedule.forced_preemptions.emplace_back(describe_preemption(thread));
    if (options_.timing == Timing::virtual_time)
        diagnostics_.note_uncontrolled("forced preemptions, at points that real time chose");
    // Stepping and breakpoints set these, and a signal frame would show them.
    thread.registers.eflags &= ~(X86_EFLAGS_TF | X86_EFLAGS_RF);

    if (!preemption.starts_measured_timing) {
        charge_cpu_time(shared_, thread.state, preemption.duration);
        emit_preemption(thread, true);
        // On Linux the others would have run meanwhile, so now they get that time.
        return scheduler_.sleep_until(thread, shared_.now + preemption.duration);
    }
    if (!shared_.token.is_active) advance_clock(shared_, thread.state, preemption.duration);
    needs_measured_timing_ = true;
    emit_preemption(thread, true);
    scheduler_.requeue(thread);
}

void Preemptor::preempt_spinning(Thread& thread) {
    events_.drain(thread);
    scheduler_.wake_due();
    // While nothing but spinning happens, the clock speeds up towards the next timer.
    spin_time_ =
        last_spin_ == shared_.event_count ? std::min(2 * spin_time_, 3600 * second) : 100 * microsecond;
    const VirtualTime due = deadlines_.get_next_while_running();
    const bool is_alone = !scheduler_.has_runnable();
    if (due != VirtualTime::never)
        advance_clock(shared_, thread.state,
                      std::clamp(due - shared_.now, int64_t{0}, is_alone ? INT64_MAX : spin_time_));
    last_spin_ = shared_.event_count + 1;
    emit_preemption(thread, false);
    scheduler_.yield_thread(thread);
}

}  // namespace reprise
