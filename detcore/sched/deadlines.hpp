// When the next timer, timeout or sleep of a run is due.
#pragma once

#include "detcore/sched/scheduler.hpp"
#include "detcore/task/task_table.hpp"

namespace reprise {

class Deadlines {
public:
    Deadlines(const TaskTable& tasks, const Timers& timers, const Scheduler& scheduler)
        : tasks_(tasks), timers_(timers), scheduler_(scheduler) {}

    VirtualTime get_next_while_idle() const {
        return std::min(
            {timers_.get_next_idle_expiry(), scheduler_.get_next_deadline(), tasks_.descendant_deadline});
    }

    // Includes timers on CPU clocks, as if their thread ran all the time.
    VirtualTime get_next_while_running() const {
        return std::min(get_next_while_idle(), timers_.get_next_running_expiry());
    }

private:
    const TaskTable& tasks_;
    const Timers& timers_;
    const Scheduler& scheduler_;
};

}  // namespace reprise
