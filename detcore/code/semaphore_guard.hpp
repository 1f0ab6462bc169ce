// Performs accesses to guarded semaphores, under the token. See detcore/abi/guarded_memory.hpp.
#pragma once

#include "detcore/code/guard_stepper.hpp"
#include "detcore/events/event_stream.hpp"
#include "detcore/task/scheduling_groups.hpp"

namespace reprise {

class SemaphoreGuard {
public:
    SemaphoreGuard(SharedState& shared, SchedulingGroups& groups, EventStream& events)
        : shared_(shared), groups_(groups), events_(events) {}

    // Both are for the current thread, with current Thread::registers. They return false unless `fault` was
    // such an access and the thread can go on.
    bool try_access_in_stub(Thread& thread, const AccessFault& fault);
    bool try_access(Thread& thread, const AccessFault& fault);

private:
    bool is_too_costly();
    void remove_guard(Thread& thread, GuardedMemory guard, const GuardedSemaphore& semaphore);

    SharedState& shared_;
    SchedulingGroups& groups_;
    EventStream& events_;
    // In host time.
    int64_t window_start_ = 0;
    int64_t window_cost_ = 0;
};

}  // namespace reprise
