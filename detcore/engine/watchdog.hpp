// Decides, by real time, what to do about a thread that makes no calls while others wait.
#pragma once

#include <chrono>

#include "detcore/api/run_options.hpp"
#include "detcore/engine/clock_stall_detector.hpp"
#include "detcore/external/external_io.hpp"
#include "detcore/preemption/preemption_plan.hpp"
#include "detcore/sched/deadlines.hpp"
#include "detcore/sched/scheduler.hpp"
#include "detcore/task/task.hpp"

namespace reprise {

class Watchdog {
public:
    static constexpr std::chrono::milliseconds tick_interval{4};

    // How long others starve before a thread is preempted by force. The clock then moves on by as much.
    static constexpr std::chrono::milliseconds starvation_timeout{1500};

    struct Decision {
        size_t probe_steps = 0;  // instructions to single-step in search of a spin loop
        bool force_preemption = false;
        bool is_between_events =
            false;  // the thread is to be preempted at its next syscall, which is imminent
        std::chrono::nanoseconds compute_time{};
    };

    Watchdog(const RunOptions& options, SharedState& shared, Scheduler& scheduler, const Deadlines& deadlines,
             ExternalIo& external_io, const PreemptionPlan& plan)
        : options_(options),
          shared_(shared),
          scheduler_(scheduler),
          deadlines_(deadlines),
          external_io_(external_io),
          plan_(plan) {}

    // At each tick for which `thread` has been running.
    Decision on_tick(const Thread& thread);

private:
    const RunOptions& options_;
    SharedState& shared_;
    Scheduler& scheduler_;
    const Deadlines& deadlines_;
    ExternalIo& external_io_;
    const PreemptionPlan& plan_;
    ClockStallDetector stall_detector_;
    uint64_t events_seen_ = 0;
    uint64_t ticks_without_event_ = 0;
    std::chrono::nanoseconds cpu_time_at_start_{};
};

}  // namespace reprise
