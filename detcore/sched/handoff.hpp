// The tracer's side of direct handoffs.
//
// A thread that blocks hands the rest of its time slice to one that has just been woken, and parks on a real
// futex in the stub. That needs no ptrace stop and, within a process, no address space switch. Whether a
// handoff happens depends only on the guest, which cannot observe whether the receiver was parked or stopped.
#pragma once

#include "detcore/sched/scheduler.hpp"

namespace reprise {

// The thread that currently owns the time slice. Safe to call while guests run.
Thread& get_running_thread(SharedState& shared, Scheduler& scheduler);

// Reports the handoffs since the last call to the scheduler. No thread may be using the shared state.
// Idempotent.
void apply_handoffs(SharedState& shared, Scheduler& scheduler);

// For a parked thread: lets it try its call again.
void wake_parked(Thread& thread);

}  // namespace reprise
