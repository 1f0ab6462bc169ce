// Advances the current thread to the points that a SwitchPolicy needs, and applies its switches.
#pragma once

#include "detcore/api/run_options.hpp"
#include "detcore/chaos/computation_plan.hpp"
#include "detcore/chaos/conflict_watch.hpp"
#include "detcore/chaos/stepping.hpp"
#include "detcore/events/unwinder.hpp"
#include "detcore/external/external_io.hpp"
#include "detcore/sched/scheduler.hpp"
#include "tracer/code/patcher.hpp"
#include "tracer/lock_traps.hpp"

namespace reprise {

class Switcher {
public:
    Switcher(const RunOptions& options, SharedState& shared, RunResult& result, Patcher& patcher,
             Scheduler& scheduler, const Unwinder& unwinder, ExternalIo& external_io,
             std::unique_ptr<SwitchPolicy> chooser)
        : options_(options),
          shared_(shared),
          result_(result),
          patcher_(patcher),
          scheduler_(scheduler),
          unwinder_(unwinder),
          external_io_(external_io),
          policy_(std::move(chooser)) {}

    // Call before resuming `thread`. Returns true if it was switched out instead.
    bool try_switch(Thread& thread);

    // For a fault. True if it was one of our traps, and the thread now stands before the instruction there.
    bool handle_trap(Thread& thread, const siginfo_t& fault);

    // As ConflictWatch::handle_trap.
    bool handle_watchpoint(Thread& thread, const siginfo_t& fault) {
        return conflicts_.handle_trap(thread, fault);
    }

    // The traps must be gone before a call can patch or copy the code, and before another thread runs it.
    bool has_traps() const { return lock_traps_ || resume_breakpoint_; }
    void remove_traps();

private:
    struct Progress {
        SwitchPoint point;
        bool is_counted = false;                      // the instruction at rip
        std::map<GuestAddress, int> loop_iterations;  // by loop, since the last lock
        GuestAddress data = GuestAddress::null;       // that the last counted instruction accesses
    };

    // The operand that an instruction has loaded before a switch. See Switch::splits_update.
    struct LoadedOperand {
        Access access;
        uint64_t bytes = 0;
    };

    std::optional<Switch> choose_switch(Thread& thread);
    std::optional<Switch> step_to_switch(Thread& thread, Progress& progress);
    bool step(Thread& thread, Progress& progress, const NextInstruction& next);
    void set_lock_traps(Thread& thread, const SwitchPoint& point);
    void load_operand(Thread& thread, const Access& access);
    void restore_operand(Thread& thread);
    void record_overtaking(const SwitchPoint& point);
    void apply_switch(Thread& thread, const Switch& change);

    const RunOptions& options_;
    SharedState& shared_;
    RunResult& result_;
    Patcher& patcher_;
    Scheduler& scheduler_;
    const Unwinder& unwinder_;
    ExternalIo& external_io_;
    std::unique_ptr<SwitchPolicy> policy_;
    ComputationPlan computations_{options_.chaos.computations};
    ConflictWatch conflicts_{result_, unwinder_};
    std::unordered_map<Slot, Progress> progress_;
    std::map<GuestId, LoadedOperand> loaded_operands_;
    std::optional<LockTraps> lock_traps_;
    std::optional<Breakpoint>
        resume_breakpoint_;  // where stepping resumes after code that runs at full speed
    bool was_trapped_ = false;
    std::map<GuestId, size_t> overtaken_;  // each thread's switch, until it goes on
};

}  // namespace reprise
