#include "detcore/ipc/wait_queue.hpp"

namespace reprise::ipc {
namespace {

long try_once(const WaitQueue::Attempt& attempt, Thread& thread) {
    try {
        return attempt(thread);
    } catch (const BadAddress&) {
        return -EFAULT;
    }
}

}  // namespace

std::optional<long> get_completed_result(const Thread& thread) {
    const WaitState& wait = thread.state.wait;
    return wait.woken ? std::optional(wait.result) : std::nullopt;
}

SyscallResult WaitQueue::perform(Thread& thread, Attempt attempt, WaitLimits limits, int wait_tag) {
    if (thread.state.wait.attempts == 0) {
        if (const long result = try_once(attempt, thread); result != must_wait) {
            retry_waiters();
            return result;
        }
        remove_stale_waiters();
        waiters_.push_back({thread.id, thread.state.event_count, wait_tag, std::move(attempt)});
    }
    if (thread.shared.now >= limits.deadline) return limits.timeout_result;
    return block_thread(thread, WaitReason::descriptor, limits.interrupted_result, 0, limits.deadline);
}

void WaitQueue::retry_waiters() {
    remove_stale_waiters();
    for (auto waiter = waiters_.begin(); waiter != waiters_.end();) {
        const long result = try_once(waiter->attempt, *tasks_.find_thread(waiter->thread));
        if (result == must_wait) {
            ++waiter;
            continue;
        }
        complete_waiter(*waiter, result);
        remove_stale_waiters();
        waiter = waiters_.begin();
    }
}

void WaitQueue::fail_all(long error) {
    remove_stale_waiters();
    for (const Waiter& waiter : std::exchange(waiters_, {})) complete_waiter(waiter, error);
}

long WaitQueue::count_waiters(int wait_tag) {
    remove_stale_waiters();
    return std::ranges::count(waiters_, wait_tag, &Waiter::wait_tag);
}

void WaitQueue::remove_stale_waiters() {
    std::erase_if(waiters_, [&](const Waiter& waiter) {
        const Thread* thread = tasks_.find_thread(waiter.thread);
        return thread == nullptr || thread->state.event_count != waiter.event_number ||
               thread->state.wait.woken || thread->process.fatal_signal != 0;
    });
}

void WaitQueue::complete_waiter(const Waiter& waiter, long result) {
    Thread& thread = *tasks_.find_thread(waiter.thread);
    thread.state.wait.woken = true;
    thread.state.wait.result = result;
    scheduler_.wake(thread);
}

}  // namespace reprise::ipc
