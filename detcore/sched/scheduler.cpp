#include "detcore/sched/scheduler.hpp"

#include "detcore/abi/futex_queue.hpp"

namespace reprise {

void Scheduler::add(Thread& thread) { by_slot_[thread.slot] = &thread; }

void Scheduler::remove(Thread& thread) {
    mark_running(thread);
    remove_channel_waiter(shared_, thread.slot);
    remove_futex_waiter(shared_, thread.slot);
    by_slot_.erase(thread.slot);
    thread.status = Thread::Status::ended;
}

Thread* Scheduler::find(Slot slot) const {
    const auto found = by_slot_.find(slot);
    return found != by_slot_.end() ? found->second : nullptr;
}

void Scheduler::mark_running(Thread& thread) {
    if (thread.status == Thread::Status::runnable) runnable_.erase(thread);
    if (thread.status == Thread::Status::waiting)
        by_deadline_.erase({thread.current_wait.deadline, thread.id});
    thread.status = Thread::Status::running;
}

void Scheduler::mark_waiting(Thread& thread) {
    mark_running(thread);
    const WaitState& wait = thread.current_wait = thread.state.wait;
    thread.status = Thread::Status::waiting;
    if (wait.deadline != VirtualTime::never) by_deadline_[{wait.deadline, thread.id}] = &thread;
}

void Scheduler::requeue(Thread& thread) {
    thread.status = Thread::Status::runnable;
    runnable_.push(thread);
}

void Scheduler::yield_thread(Thread& thread) {
    runnable_.demote_if_prioritized(thread);
    requeue(thread);
}

void Scheduler::sleep_until(Thread& thread, VirtualTime deadline) {
    thread.state.wait = {.deadline = deadline, .reason = WaitReason::time};
    mark_waiting(thread);
}

void Scheduler::apply_switch(Thread& thread, const Switch& change) {
    thread.status = Thread::Status::runnable;
    runnable_.apply_switch(thread, change);
}

bool Scheduler::release_delayed_early(VirtualTime next_due) {
    if (next_due == VirtualTime::never || runnable_.get_next_release_time() != next_due) return false;
    runnable_.release_next_delayed();
    return true;
}

void Scheduler::block(Thread& thread) {
    mark_waiting(thread);
    wake_due();
}

void Scheduler::wake(Thread& thread) {
    if (thread.status != Thread::Status::waiting) return;
    if (thread.current_wait.channels != 0) remove_channel_waiter(shared_, thread.slot);
    mark_running(thread);
    requeue(thread);
}

void Scheduler::wake_channels(Channels channels) {
    wake_channel_waiters(shared_, channels);
    for (const Slot slot : shared_.woken)
        if (Thread* woken = find(slot)) wake(*woken);
    shared_.woken.clear();
}

void Scheduler::wake_due() {
    wake_channels(std::exchange(shared_.time_slice.activity, 0));
    while (!by_deadline_.empty() && by_deadline_.begin()->first.first <= shared_.now)
        wake(*by_deadline_.begin()->second);
    while (runnable_.get_next_release_time() <= shared_.now &&
           release_delayed_early(runnable_.get_next_release_time()))
        continue;
}

void Scheduler::unsuspend(Thread& thread) {
    if (thread.status == Thread::Status::suspended) requeue(thread);
}

Thread* Scheduler::pop_startable() {
    if (shared_.running.empty()) return runnable_.empty() ? nullptr : &runnable_.pop();
    for (Thread* thread : runnable_.get_threads()) {
        if (shared_.is_group_busy(thread->state)) continue;
        runnable_.erase(*thread);
        return thread;
    }
    return nullptr;
}

Thread* Scheduler::pick_next_thread() {
    while (Thread* next = pop_startable()) {
        Thread& thread = *next;
        const bool is_held = thread.process.stopped || thread.ptracer != GuestId::none;
        thread.status =
            is_held && thread.process.fatal_signal == 0 ? Thread::Status::suspended : Thread::Status::running;
        if (thread.status == Thread::Status::running) return &thread;
    }
    return nullptr;
}

bool Scheduler::has_pending_wakeups() const {
    return !shared_.woken.empty() || (shared_.time_slice.activity & get_awaited_channels()) != 0;
}

VirtualTime Scheduler::get_next_deadline() const {
    return std::min(runnable_.get_next_release_time(),
                    by_deadline_.empty() ? VirtualTime::never : by_deadline_.begin()->first.first);
}

Channels Scheduler::get_awaited_channels() const {
    Channels channels = 0;
    for (const ChannelWaiter& listener : shared_.channel_waiters) channels |= listener.channels;
    return channels;
}

}  // namespace reprise
