// Threads blocked on a semaphore or message queue. As in Linux, the thread that changes the object completes
// the waiters' syscalls, oldest first, so that none misses a transient state.
#pragma once

#include <functional>

#include "detcore/sched/scheduler.hpp"
#include "detcore/task/syscall_result.hpp"
#include "detcore/task/task_table.hpp"

namespace reprise::ipc {

// The result of the syscall of `thread`, if another thread has completed it.
std::optional<long> get_completed_result(const Thread& thread);

class WaitQueue {
public:
    // Changes nothing and returns `must_wait`, or returns the call's result.
    using Attempt = std::function<long(Thread&)>;
    static constexpr long must_wait = -EINPROGRESS;

    struct WaitLimits {
        VirtualTime deadline = VirtualTime::never;
        long timeout_result = -EAGAIN;
        long interrupted_result = interrupted;
    };

    WaitQueue(TaskTable& tasks, Scheduler& scheduler) : tasks_(tasks), scheduler_(scheduler) {}

    // `wait_tag` is an object-defined value that identifies what the thread waits for.
    SyscallResult perform(Thread& thread, Attempt attempt, WaitLimits limits, int wait_tag = 0);

    // For any change that was not made through perform.
    void retry_waiters();
    void fail_all(long error);

    long count_waiters(int wait_tag);

private:
    struct Waiter {
        GuestId thread;
        uint64_t event_number;  // by the thread's count of events
        int wait_tag;
        Attempt attempt;
    };

    void remove_stale_waiters();
    void complete_waiter(const Waiter& waiter, long result);

    TaskTable& tasks_;
    Scheduler& scheduler_;
    std::vector<Waiter> waiters_;
};

}  // namespace reprise::ipc
