// Runs threads under measured timing: one of each scheduling group at a time, all in parallel. See
// docs/timing.md.
//
// The scheduler still runs only while the tracer holds the token. Each tenure of the token is a logged step,
// so a run that follows the log makes the same decisions. Whatever happens here without the token leaves no
// trace in the run.
#pragma once

#include "detcore/engine/idle_waiter.hpp"
#include "detcore/engine/parallel_watchdog.hpp"
#include "detcore/engine/time_slice_runner.hpp"
#include "detcore/sched/tracer_token.hpp"

namespace reprise {

// Each public function returns with the token held.
class ParallelRunner {
public:
    static constexpr std::chrono::milliseconds tick_interval{1};

    ParallelRunner(const RunOptions& options, SharedState& shared, PtraceContext& ptrace, TaskTable& tasks,
                   Timers& timers, Scheduler& scheduler, const Deadlines& deadlines, TracerToken& token,
                   Lifecycle& lifecycle, ExternalIo& external_io, StopDecoder& decoder, Preemptor& preemptor,
                   TimeSliceRunner& time_slices, CorePlacement& core)
        : options_(options),
          shared_(shared),
          ptrace_(ptrace),
          tasks_(tasks),
          timers_(timers),
          scheduler_(scheduler),
          deadlines_(deadlines),
          token_(token),
          lifecycle_(lifecycle),
          external_io_(external_io),
          decoder_(decoder),
          preemptor_(preemptor),
          time_slices_(time_slices),
          core_(core) {}

    // Begins the time slice of a thread that the scheduler has picked.
    void start(Thread& thread);

    // Lets the started threads run until the scheduler has work again. False if none has been started.
    bool run_threads();

    // Returns when a deadline is due or input may have come. False if neither can ever happen.
    bool wait_while_idle();

    // The host may kill a guest at any time, even the holder of the token.
    void handle_death(const TraceeDied& first);

    // At the end of the run. Waits briefly for the current step to end, and may return without the token.
    void quiesce();

private:
    // A thread that is stopped until the tracer can take a step for it.
    struct QueuedStop {
        Thread* thread;
        std::optional<Stop> stop;  // nothing at an execution point
    };

    void enlist(Thread& thread);
    void set_yield_times();
    bool wait_for_work();
    bool handle_stop(Thread& thread, Stop stop);
    bool holds_token(Thread& thread, Stop stop);
    bool continue_step(Thread& thread, StopReason reason);
    bool needs_token();
    std::deque<QueuedStop>::iterator find_queued(Actor actor);
    bool take_step();
    void take_own_step();
    void check_order();
    bool on_tick();

    const RunOptions& options_;
    SharedState& shared_;
    PtraceContext& ptrace_;
    TaskTable& tasks_;
    Timers& timers_;
    Scheduler& scheduler_;
    const Deadlines& deadlines_;
    TracerToken& token_;
    Lifecycle& lifecycle_;
    ExternalIo& external_io_;
    StopDecoder& decoder_;
    Preemptor& preemptor_;
    TimeSliceRunner& time_slices_;
    CorePlacement& core_;
    ParallelWatchdog watchdog_;
    IdleWaiter idle_waiter_{options_, shared_, tasks_, token_, external_io_};

    std::vector<Slot> unresumed_;  // started, but resumed only once the token is free
    std::deque<QueuedStop> queue_;
    bool is_own_step_due_ = false;
    bool is_order_suspect_ = false;
    uint64_t events_seen_ = 0;
    uint64_t stalled_tick_count_ = 0;
};

}  // namespace reprise
