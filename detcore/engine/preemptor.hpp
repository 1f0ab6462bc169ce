// Ends the time slice of a thread that is in user code.
#pragma once

#include "detcore/api/diagnostics.hpp"
#include "detcore/api/run_options.hpp"
#include "detcore/chaos/switcher.hpp"
#include "detcore/engine/cpu_sampler.hpp"
#include "detcore/engine/stop_decoder.hpp"
#include "detcore/engine/watchdog.hpp"
#include "detcore/events/event_stream.hpp"
#include "detcore/external/external_io.hpp"
#include "detcore/preemption/point_capture.hpp"
#include "detcore/sched/deadlines.hpp"
#include "detcore/sched/scheduler.hpp"
#include "detcore/task/ptrace_context.hpp"
#include "detcore/time/timers.hpp"
#include "tracer/code/patcher.hpp"

namespace reprise {

class Preemptor {
public:
    Preemptor(const RunOptions& options, SharedState& shared, RunResult& result, Diagnostics& diagnostics,
              const Patcher& patcher, PtraceContext& ptrace, Timers& timers, Scheduler& scheduler,
              const Deadlines& deadlines, EventStream& events, ExternalIo& external_io, Switcher& switcher,
              StopDecoder& decoder, Watchdog& watchdog, CpuSampler& sampler, PreemptionPlan& plan)
        : options_(options),
          shared_(shared),
          result_(result),
          diagnostics_(diagnostics),
          patcher_(patcher),
          ptrace_(ptrace),
          timers_(timers),
          scheduler_(scheduler),
          deadlines_(deadlines),
          events_(events),
          external_io_(external_io),
          switcher_(switcher),
          decoder_(decoder),
          watchdog_(watchdog),
          sampler_(sampler),
          plan_(plan) {}

    // Has the stub stop at the next forced preemption of the schedule that the run follows.
    void arm_next_preemption();

    // For the running thread. Nothing if it was left running.
    std::optional<StopReason> on_tick(Thread& thread);

    // Tries to stop a running thread at an execution point, after it has computed for `duration`. See
    // CaptureResult.
    CaptureResult capture(Thread& thread, std::chrono::nanoseconds duration);

    // These hand a thread back to the scheduler, after StopReason::preemption_due and StopReason::spinning.
    void preempt_by_force(Thread& thread);
    void preempt_spinning(Thread& thread);

    // Whether a forced preemption has made the run depend on the host's timing.
    bool needs_measured_timing() const { return needs_measured_timing_; }

    bool has_overrun_point() const { return options_.debugger == nullptr && plan_.has_overrun_point(); }

    // For a run that cannot go on in the logged order. A replay that has missed a point ends, before it
    // writes anything that was not recorded.
    void abandon_plan();

private:
    const ForcedPreemption* find_next_planned() const;
    ForcedPreemption describe_preemption(const Thread& thread);
    void emit_preemption(Thread& thread, bool is_forced);

    const RunOptions& options_;
    SharedState& shared_;
    RunResult& result_;
    Diagnostics& diagnostics_;
    const Patcher& patcher_;
    PtraceContext& ptrace_;
    Timers& timers_;
    Scheduler& scheduler_;
    const Deadlines& deadlines_;
    EventStream& events_;
    ExternalIo& external_io_;
    Switcher& switcher_;
    StopDecoder& decoder_;
    Watchdog& watchdog_;
    CpuSampler& sampler_;
    PreemptionPlan& plan_;
    std::map<GuestId, ForcedPreemption> captured_;  // until the thread is preempted
    bool needs_measured_timing_ = false;
    int64_t spin_time_ = 0;
    uint64_t last_spin_ = 0;  // an event index
};

}  // namespace reprise
