// Tracks blocked threads and picks the next one to run. Independent of host timing.
#pragma once

#include <map>
#include <unordered_map>

#include "detcore/sched/ready_queue.hpp"

namespace reprise {

class Scheduler {
public:
    Scheduler(SharedState& shared, const RunOptions& options) : shared_(shared), runnable_(shared, options) {}

    void add(Thread& thread);
    void remove(Thread& thread);
    Thread* find(Slot slot) const;

    // Record state changes made by direct handoffs.
    void mark_running(Thread& thread);
    void mark_waiting(Thread& thread);

    // At the end of a time slice: `thread` is runnable, or blocked as its shared state says.
    void requeue(Thread& thread);
    void block(Thread& thread);
    void yield_thread(Thread& thread);  // runnable, but has yielded or used up its budget
    void sleep_until(Thread& thread, VirtualTime deadline);  // in user code; a signal wakes it early
    void apply_switch(Thread& thread, const Switch& change);

    // A delay only lets due work run first. If a delay ends at `next_due`, ends it now and returns true.
    bool release_delayed_early(VirtualTime next_due);

    // Makes a blocked thread retry its syscall. Spurious wakeups are harmless.
    void wake(Thread& thread);
    void wake_channels(Channels channels);

    // Wakes the threads with channel activity in the shared state or an expired deadline.
    void wake_due();

    // A thread is suspended if it is picked while its process is stopped or it is ptraced by a guest.
    void unsuspend(Thread& thread);

    // Null if no thread is runnable, or if the scheduling groups of all runnable threads are busy.
    Thread* pick_next_thread();

    auto get_runnable() const { return runnable_.get_threads(); }
    int64_t get_delay_time() const { return runnable_.get_delay_time(); }
    bool has_runnable() const { return !runnable_.empty(); }
    bool has_startable() const {
        return std::ranges::any_of(
            get_runnable(), [this](const Thread* thread) { return !shared_.is_group_busy(thread->state); });
    }
    bool has_pending_wakeups() const;  // whether wake_due would wake a thread, ignoring deadlines
    bool has_starving_thread() const { return has_runnable() || has_pending_wakeups(); }
    VirtualTime get_next_deadline() const;
    Channels get_awaited_channels() const;

private:
    Thread* pop_startable();

    SharedState& shared_;
    std::unordered_map<Slot, Thread*> by_slot_;
    ReadyQueue runnable_;
    std::map<std::pair<VirtualTime, GuestId>, Thread*> by_deadline_;
};

}  // namespace reprise
