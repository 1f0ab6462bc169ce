// One time slice: a thread runs until it blocks, exits, is preempted or has used its budget of events.
#pragma once

#include "detcore/api/run_options.hpp"
#include "detcore/chaos/switcher.hpp"
#include "detcore/dispatch/dispatcher.hpp"
#include "detcore/engine/core_placement.hpp"
#include "detcore/engine/preemptor.hpp"
#include "detcore/engine/stop_decoder.hpp"
#include "detcore/events/event_stream.hpp"
#include "detcore/external/external_io.hpp"
#include "detcore/fs/open_files.hpp"
#include "detcore/process/signal_delivery.hpp"
#include "detcore/process/signals.hpp"
#include "detcore/sched/deadlines.hpp"
#include "detcore/sched/scheduler.hpp"
#include "detcore/task/ptrace_context.hpp"
#include "detcore/task/task_table.hpp"

namespace reprise {

class TimeSliceRunner {
public:
    TimeSliceRunner(const RunOptions& options, SharedState& shared, PtraceContext& ptrace, TaskTable& tasks,
                    Scheduler& scheduler, const Deadlines& deadlines, OpenFiles& open_files,
                    EventStream& events, Signals& signals, SignalDelivery& delivery, ExternalIo& external_io,
                    Switcher& switcher, StopDecoder& decoder, syscalls::Dispatcher& dispatcher,
                    Preemptor& preemptor, CorePlacement& core, Checkpoints& checkpoints)
        : options_(options),
          shared_(shared),
          ptrace_(ptrace),
          tasks_(tasks),
          scheduler_(scheduler),
          deadlines_(deadlines),
          open_files_(open_files),
          events_(events),
          signals_(signals),
          delivery_(delivery),
          external_io_(external_io),
          switcher_(switcher),
          decoder_(decoder),
          dispatcher_(dispatcher),
          preemptor_(preemptor),
          core_(core),
          checkpoints_(checkpoints) {}

    // Once the token is active these do not wait for the thread: they return true when it is ready to be
    // resumed.
    bool run(Thread& thread);
    bool continue_from(StopReason reason);

    // For the threads that run while the tracer does not hold the token.
    void prepare_parallel_slice();

    // For the command's first time slice, in which its process is already running.
    void run_first(Thread& thread);

private:
    void begin(Thread& thread);
    void lengthen_yield(Thread& thread);
    std::optional<StopReason> advance(Thread& thread);
    bool allows_handoff() const;
    StopReason attempt_syscall(Thread& thread);
    StopReason wait_for_stop();

    const RunOptions& options_;
    SharedState& shared_;
    PtraceContext& ptrace_;
    TaskTable& tasks_;
    Scheduler& scheduler_;
    const Deadlines& deadlines_;
    OpenFiles& open_files_;
    EventStream& events_;
    Signals& signals_;
    SignalDelivery& delivery_;
    ExternalIo& external_io_;
    Switcher& switcher_;
    StopDecoder& decoder_;
    syscalls::Dispatcher& dispatcher_;
    Preemptor& preemptor_;
    CorePlacement& core_;
    Checkpoints& checkpoints_;
};

}  // namespace reprise
