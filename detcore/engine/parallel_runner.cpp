#include "detcore/engine/parallel_runner.hpp"

#include <thread>

#include "detcore/sched/handoff.hpp"
#include "tracer/ticker.hpp"

namespace reprise {

void ParallelRunner::start(Thread& thread) {
    if (time_slices_.run(thread)) enlist(thread);
}

void ParallelRunner::enlist(Thread& thread) {
    shared_.running.push_back(thread.slot);
    unresumed_.push_back(thread.slot);
}

// A thread that has just been woken waits for less than one that has had its share.
void ParallelRunner::set_yield_times() {
    constexpr int64_t slice_before_woken = millisecond;
    constexpr int64_t slice_before_preempted = 8 * millisecond;
    if (!scheduler_.has_runnable()) return;
    for (const Slot slot : shared_.running) {
        Thread* running = scheduler_.find(slot);
        if (running == nullptr) throw make_stub_corruption_error();
        for (const Thread* waiter : scheduler_.get_runnable()) {
            if (waiter->process.state.scheduling_group != running->process.state.scheduling_group) continue;
            const bool is_woken =
                waiter->resume_point != Thread::ResumePoint::user_code || waiter->state.event_count == 0;
            running->state.yield_time =
                std::min(running->state.yield_time,
                         running->slice_start + (is_woken ? slice_before_woken : slice_before_preempted));
            if (is_woken) break;
        }
    }
}

bool ParallelRunner::run_threads() {
    if (shared_.running.empty()) return false;
    set_yield_times();
    time_slices_.prepare_parallel_slice();
    is_own_step_due_ = false;
    token_.release();
    for (; !unresumed_.empty();) {
        Thread* thread = scheduler_.find(unresumed_.front());
        unresumed_.erase(unresumed_.begin());
        if (thread != nullptr) decoder_.resume(*thread);
    }
    for (;;) {
        if (token_.is_held() || (needs_token() && token_.try_acquire())) {
            if (take_step()) return true;
            if (token_.is_held()) token_.release();
        }
        if (wait_for_work()) return true;
    }
}

// Handles one stop or tick. True if a thread's step has passed to the scheduler.
bool ParallelRunner::wait_for_work() {
    if (decoder_.may_exec()) {
        if (const std::optional<ThreadStop> stopped = decoder_.wait())
            return handle_stop(stopped->thread, stopped->stop);
    } else if (const std::optional<pid_t> task = ptrace_.reaper.wait_for_any()) {
        Thread* thread = tasks_.find_host_thread(*task);
        if (thread != nullptr && thread->tracee.id() == *task) {
            if (handle_stop(*thread, thread->tracee.wait_for_stop())) return true;
        } else if (const int status = ptrace_.reaper.take_status(*task).value_or(0); thread != nullptr) {
            throw TraceeDied{*task, status};  // a leader that had exited before its threads
        }
    }
    return !token_.is_held() && Ticker::take_tick() && on_tick();
}

bool ParallelRunner::holds_token(Thread& thread, Stop stop) {
    if (token_.is_held()) return false;
    if (std::atomic_ref(shared_.time_slice.thread).load() == thread.slot) return true;
    // It has already named the receiver of its handoff.
    return stop.kind == Stop::Kind::syscall && shared_.time_slice.request == StubRequest::handoff &&
           is_stub_address(thread.tracee.get_registers().rip);
}

bool ParallelRunner::handle_stop(Thread& thread, Stop stop) {
    ptrace_.stop_count++;
    if (holds_token(thread, stop)) return continue_step(thread, decoder_.decode(thread, stop));
    const std::optional<StopReason> reason = decoder_.decode_without_token(thread, stop);
    if (reason == StopReason::transparent) {
        thread.tracee.resume();
    } else {
        queue_.push_back({&thread, reason ? std::nullopt : std::optional(stop)});
    }
    return false;
}

// For the thread whose step it is. True if the step has passed to the scheduler.
bool ParallelRunner::continue_step(Thread& thread, StopReason reason) {
    if (reason == StopReason::transparent) {
        token_.give_to_current_thread();
        thread.tracee.resume();
        return false;
    }
    token_.take_from_holder();
    if (reason == StopReason::passing_token) {
        shared_.time_slice.thread = 0;
        thread.tracee.resume();
        return false;
    }
    shared_.running.erase_if([&](Slot slot) { return slot == thread.slot; });
    if (time_slices_.continue_from(reason)) enlist(thread);
    return true;
}

std::deque<ParallelRunner::QueuedStop>::iterator ParallelRunner::find_queued(Actor actor) {
    return std::ranges::find_if(queue_, [&](const QueuedStop& queued) {
        return actor == Actor::any || to_tracer_actor(queued.thread->id) == actor;
    });
}

bool ParallelRunner::needs_token() {
    const Actor next = shared_.token.next_actor;
    return is_order_suspect_ || next == Actor::tracer || (next == Actor::any && is_own_step_due_) ||
           find_queued(next) != queue_.end();
}

// True if the scheduler has work.
bool ParallelRunner::take_step() {
    apply_handoffs(shared_, scheduler_);
    check_order();
    const Actor next = token_.find_next_actor();
    if (const auto found = find_queued(next); found != queue_.end()) {
        const auto [thread, stop] = *found;
        queue_.erase(found);
        token_.begin_step(to_tracer_actor(thread->id));
        shared_.time_slice.thread = thread->slot;
        decoder_.set_current(*thread);
        return continue_step(*thread, stop ? decoder_.decode(*thread, *stop) : StopReason::preemption_due);
    }
    if (next != Actor::tracer && (next != Actor::any || !is_own_step_due_)) return false;
    take_own_step();
    return true;
}

void ParallelRunner::take_own_step() {
    token_.begin_step(Actor::tracer);
    shared_.time_slice.thread = 0;
    if (timers_.has_cpu_timers())
        for (const Slot slot : shared_.running)
            if (Thread* thread = scheduler_.find(slot)) thread->measure_cpu_time();
    scheduler_.wake_channels(channel::host);
}

// Stops following an order that the run has left.
void ParallelRunner::check_order() {
    const bool is_suspect = std::exchange(is_order_suspect_, false);
    if (!token_.is_following()) return;
    const Actor next = token_.find_next_actor();
    const Thread* thread =
        tasks_.find_thread(GuestId{static_cast<int32_t>(std::abs(int64_t{std::to_underlying(next)}))});
    const auto is_blocked = [&] {
        if (thread == nullptr || thread->status != Thread::Status::running) return true;
        if (next < Actor::tracer) return thread->state.is_at_gate;
        return find_queued(to_tracer_actor(thread->id)) != queue_.end();
    };
    // The next actor may be searching for an execution point that it has passed.
    const auto is_overdue = [&] {
        if (options_.debugger != nullptr) return false;
        const TimingEntry* entry = peek_entry(shared_.timing_log);
        const int64_t recorded_time =
            shared_.now + (entry != nullptr ? entry->value * microsecond : 0) - thread->slice_start;
        constexpr int64_t max_slowdown = 50;
        return std::chrono::nanoseconds(tick_interval * stalled_tick_count_).count() / max_slowdown >
               recorded_time + second;
    };
    const auto is_stalled = [&] {
        return is_suspect && next != Actor::tracer &&
               (is_blocked() || is_overdue() || preemptor_.has_overrun_point());
    };
    if (external_io_.is_following() && !token_.is_at_end()) {
        if (!is_stalled()) return;
        preemptor_.abandon_plan();
    }
    external_io_.stop_following();
    token_.stop_following();
}

bool ParallelRunner::on_tick() {
    decoder_.get_debug_driver().on_tick();
    external_io_.check_interrupts();
    force_clock_sample(shared_.timing_log);
    const std::vector<Slot> running(std::from_range, shared_.running);
    core_.update(running.size());
    if (token_.is_following()) {
        constexpr uint64_t ticks_between_checks = 64;
        stalled_tick_count_ = std::exchange(events_seen_, shared_.event_count) == shared_.event_count
                                  ? stalled_tick_count_ + 1
                                  : 0;
        is_order_suspect_ = !external_io_.is_following() ||
                            stalled_tick_count_ % ticks_between_checks == ticks_between_checks - 1;
        // A signal to Reprise has no place in the order.
        if (external_io_.has_signals()) external_io_.stop_following();
        return false;
    }

    const VirtualTime host_time = get_host_time(shared_.timing_log);
    is_own_step_due_ = host_time >= shared_.time_slice.deadline || scheduler_.has_pending_wakeups() ||
                       external_io_.has_pending_input() || scheduler_.has_startable();
    for (const Slot slot : running) {
        Thread* thread = scheduler_.find(slot);
        if (thread == nullptr || decoder_.may_exec() ||
            find_queued(to_tracer_actor(thread->id)) != queue_.end())
            continue;
        // An exec runs code outside the stub to attach it.
        if (shared_.exec.in_progress && token_.find_holder() == slot) continue;
        if (options_.session.limits.cpu != 0)
            thread->process.real_cpu_time = read_host_cpu_time(thread->process.host_pid, CpuClock::sampled);
        const std::optional<std::chrono::nanoseconds> duration = watchdog_.check_thread(*thread, host_time);
        // The receiver of a handoff counts as running before the tracer has resumed it.
        if (!duration || ptrace_.reaper.has_status(thread->tracee.id()) || thread->tracee.is_in_stop())
            continue;
        const CaptureResult result = preemptor_.capture(*thread, *duration);
        watchdog_.restart(*thread);
        if (const Stop* stop = std::get_if<Stop>(&result)) return handle_stop(*thread, *stop);
        if (std::holds_alternative<ExecutionPoint>(result)) queue_.push_back({thread, std::nullopt});
    }
    return false;
}

bool ParallelRunner::wait_while_idle() {
    is_order_suspect_ = true;
    check_order();
    if (!idle_waiter_.wait_until(deadlines_.get_next_while_idle())) return false;
    take_own_step();
    return true;
}

void ParallelRunner::handle_death(const TraceeDied& first) {
    std::vector deaths{first};
    const auto is_dead = [&](const Thread* thread) {
        return thread == nullptr || std::ranges::any_of(deaths, [&](const TraceeDied& death) {
                   const Thread* victim = tasks_.find_host_thread(death.task);
                   return victim != nullptr && &victim->process == &thread->process;
               });
    };
    while (!token_.try_acquire()) {
        try {
            const Slot holder = token_.find_holder();
            holder != 0 && is_dead(scheduler_.find(holder)) ? token_.take_from_holder()
                                                            : void(wait_for_work());
        } catch (const TraceeDied& death) {
            deaths.push_back(death);
        }
    }
    apply_handoffs(shared_, scheduler_);
    std::erase_if(queue_, [&](const QueuedStop& queued) { return is_dead(queued.thread); });
    std::erase_if(unresumed_, [&](Slot slot) { return is_dead(scheduler_.find(slot)); });
    shared_.running.erase_if([&](Slot slot) { return is_dead(scheduler_.find(slot)); });
    for (const TraceeDied& death : deaths) lifecycle_.handle_tracee_death(death);
}

void ParallelRunner::quiesce() {
    constexpr int max_ticks = 100;
    for (int tick = 0; tick < max_ticks && !token_.try_acquire(); tick++) {
        Thread* holder = scheduler_.find(token_.find_holder());
        if (holder != nullptr && holder->tracee.has_stopped()) return;
        std::this_thread::sleep_for(tick_interval);
    }
}

}  // namespace reprise
