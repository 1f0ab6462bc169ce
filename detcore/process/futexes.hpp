// The tracer's futex support: keys for futexes in shared memory, and cleanup at thread exit.
#pragma once

#include "detcore/task/task.hpp"

namespace reprise {

// For a futex that is not marked private.
FutexKey get_futex_key(Process& process, GuestAddress address);

// The old address space is inaccessible after a successful exec, so its robust locks are abandoned first. If
// the exec fails they are restored before any other thread runs.
void abandon_locks_for_exec(Process& process);
void restore_abandoned_locks(Process& process);

// Marks the robust locks of `thread` FUTEX_OWNER_DIED, clears its tid word and wakes their waiters.
void release_futexes(Thread& thread);

}  // namespace reprise
