// Decides where context switches happen. Its inspection does not affect the run, so replaying one policy's
// switches as a plan reproduces the run.
#pragma once

#include <memory>
#include <optional>

#include "detcore/api/thread_switch.hpp"
#include "detcore/sched/scheduler.hpp"
#include "detcore/task/task.hpp"
#include "detcore/task/task_table.hpp"

namespace reprise {

// The instruction that a thread is about to run.
struct Access {
    GuestAddress instruction;  // the original address, regardless of patching
    bool may_be_shared;        // it uses data, and not near the top of the stack
    bool is_in_runtime;        // see tracer/code/runtime_code.hpp
    GuestAddress data = GuestAddress::null;
    bool writes = false;
    uint64_t unlocked_update_size =
        0;  // if it loads and stores `data` without a lock, as `add` to memory does
};

class SwitchPolicy {
public:
    virtual ~SwitchPolicy() = default;

    // Called when `thread` reaches `point`: just after an event, at a locked instruction, or at a step.
    virtual std::optional<Switch> at_event(Thread& thread, const SwitchPoint& point) = 0;
    virtual std::optional<Switch> at_lock(Thread& thread, const SwitchPoint& point, GuestAddress data) = 0;
    virtual std::optional<Switch> at_step(Thread& thread, const SwitchPoint& point, const Access& access) = 0;

    // Which points it has to see next. Each kind costs some microseconds.
    virtual bool needs_steps(const SwitchPoint& point) const = 0;
    virtual bool needs_locks(const SwitchPoint& point) const = 0;
    virtual std::optional<uint64_t> get_events_until_next_check(const Thread& thread) const = 0;
};

std::unique_ptr<SwitchPolicy> make_planned_policy(const std::vector<Switch>& plan);
std::unique_ptr<SwitchPolicy> make_random_policy(const RunOptions& options, SharedState& shared,
                                                 TaskTable& tasks, Scheduler& scheduler);

// Whether the random policy single-steps with this seed, which costs many plain runs of a short program.
bool is_stepping_seed(uint64_t sched_seed);

// Makes no switch, but appends to `accesses` those that it sees within its budget of steps.
std::unique_ptr<SwitchPolicy> make_access_tracer(SharedState& shared, TaskTable& tasks,
                                                 std::vector<TracedAccess>& accesses);

}  // namespace reprise
