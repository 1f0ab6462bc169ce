// Connects a Debugger to the engine: it numbers and logs the replayed process's intervals, and makes its
// checkpoints. None of its stops reaches the scheduler or the guest.
#pragma once

#include "detcore/api/debugger.hpp"
#include "detcore/preemption/preemption_plan.hpp"

namespace reprise {

class DebugDriver {
public:
    // With a null `debugger` it does nothing.
    DebugDriver(Debugger* debugger, PreemptionPlan& plan);
    ~DebugDriver();

    bool is_debugging(const Thread& thread) const {
        return debugger_ != nullptr && thread.process.id == debugger_->process;
    }

    // For a thread that is about to run user code from Thread::registers. Returns the address to resume at.
    GuestAddress enter_user_code(Thread& thread);

    // For each ptrace stop, before the engine decodes it. `searching` means that the thread is to be resumed.
    PointSearch::Progress intercept_stop(Thread& thread, Stop stop);

    // For each event that the tracer itself is about to emit.
    void before_event(Thread& thread, uint16_t call, const SyscallArgs& args);

    // The engine has stepped the thread through generated code. If it `is_resumed`, it is in user code.
    void after_guarded_code(Thread& thread, bool is_resumed);

    void on_tick();

private:
    class Session;

    Debugger* debugger_;
    std::unique_ptr<Session> session_;
};

}  // namespace reprise
