// The queue of futex waiters. A wake needs no ptrace stop: the tracer processes it at the next one.
#pragma once

#include "detcore/abi/shared_state.hpp"

namespace reprise {

// Wakes up to `max_count` waiters on `key`, oldest first. Returns the number woken.
inline int wake_futex(SharedState& shared, FutexKey key, int max_count,
                      uint32_t bitset = FUTEX_BITSET_MATCH_ANY) {
    auto& waiters = shared.futex_waiters;
    int woken_count = 0;
    for (FutexWaiter* waiter = waiters.begin(); waiter < waiters.end() && woken_count < max_count;) {
        if (waiter->key != key || (waiter->bitset & bitset) == 0) {
            waiter++;
            continue;
        }
        shared.threads[waiter->thread].wait.woken = true;
        shared.woken.push_back(waiter->thread);
        waiter = waiters.erase(waiter);
        woken_count++;
    }
    return woken_count;
}

inline void remove_futex_waiter(SharedState& shared, Slot thread) {
    auto& waiters = shared.futex_waiters;
    FutexWaiter* waiter = std::ranges::find(waiters, thread, &FutexWaiter::thread);
    if (waiter != waiters.end()) waiters.erase(waiter);
}

}  // namespace reprise
