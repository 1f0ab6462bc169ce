// What the tracer does just before a thread returns to user code: it pauses for the RunController, arms the
// next planned preemption, and starts a debugger's interval. None of these affects the schedule.
#pragma once

#include "detcore/debug/debug_driver.hpp"
#include "detcore/external/external_io.hpp"
#include "detcore/preemption/preemption_plan.hpp"

namespace reprise {

class Checkpoints {
public:
    Checkpoints(const RunOptions& options, ExternalIo& external_io, PreemptionPlan& plan, DebugDriver& debug)
        : options_(options), external_io_(external_io), plan_(plan), debug_(debug) {}

    // For a thread that the tracer is about to resume.
    void before_resume(Thread& thread);

    // For UpcallKind::checkpoint.
    void handle_upcall(Thread& thread);

private:
    void visit(Thread& thread, const Registers* user_registers);

    const RunOptions& options_;
    ExternalIo& external_io_;
    PreemptionPlan& plan_;
    DebugDriver& debug_;
};

}  // namespace reprise
