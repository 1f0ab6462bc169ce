// Delivers each signal at the same point in every run: when its thread next returns from a syscall or begins
// a time slice.
#pragma once

#include "detcore/events/event_stream.hpp"
#include "detcore/process/lifecycle.hpp"
#include "detcore/process/signals.hpp"
#include "detcore/sched/scheduler.hpp"
#include "detcore/task/task_table.hpp"

namespace reprise {

class SignalDelivery {
public:
    SignalDelivery(TaskTable& tasks, Scheduler& scheduler, EventStream& events, Signals& signals,
                   Lifecycle& lifecycle)
        : tasks_(tasks), scheduler_(scheduler), events_(events), signals_(signals), lifecycle_(lifecycle) {}

    // False if the time slice of `thread` is over, because it has died or stopped.
    bool deliver(Thread& thread);

private:
    void call_handler(Thread& thread, const siginfo_t& info);

    TaskTable& tasks_;
    Scheduler& scheduler_;
    EventStream& events_;
    Signals& signals_;
    Lifecycle& lifecycle_;
};

}  // namespace reprise
