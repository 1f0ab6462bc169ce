// Keeps the guest on the tracer's core, where a stop is several times cheaper, unless it has work for more.
#pragma once

#include "detcore/task/task_table.hpp"
#include "tracer/core_claim.hpp"

namespace reprise {

class CorePlacement {
public:
    CorePlacement(SharedState& shared, const TaskTable& tasks) : shared_(shared), tasks_(tasks) {}

    // Pins the calling thread, or another task. New tasks inherit their placement.
    void pin(pid_t task = 0) const { core_.pin(task); }

    // At each tick, with the number of threads that could use a core.
    void update(size_t busy_thread_count);

private:
    void place_all(bool spreads);

    SharedState& shared_;
    const TaskTable& tasks_;
    CoreClaim core_;
    bool is_spread_ = false;
    unsigned contrary_tick_count_ = 0;  // in a row
};

}  // namespace reprise
