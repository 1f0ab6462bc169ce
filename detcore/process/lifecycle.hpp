// Creation, exec and exit of threads and processes.
#pragma once

#include "detcore/api/run_options.hpp"
#include "detcore/events/event_stream.hpp"
#include "detcore/process/signals.hpp"
#include "detcore/sched/scheduler.hpp"
#include "detcore/task/ptrace_context.hpp"
#include "detcore/task/task_table.hpp"

namespace reprise {

// For subsystems that keep state for each process. Called before the parent is notified.
using ExitListener = std::function<void(const Process&)>;

class Lifecycle {
public:
    Lifecycle(const RunOptions& options, SharedState& shared, RunResult& result, PtraceContext& ptrace,
              TaskTable& tasks, Scheduler& scheduler, EventStream& events, Signals& signals,
              ExitListener on_process_exit)
        : options_(options),
          shared_(shared),
          result_(result),
          ptrace_(ptrace),
          tasks_(tasks),
          scheduler_(scheduler),
          events_(events),
          signals_(signals),
          on_process_exit_(std::move(on_process_exit)) {}

    // Registers the command, seized before its first exec, as the current thread.
    Thread& start_command(Tracee tracee);

    // Registers `task`, which `creator` has just cloned with `flags`.
    Thread& add_child(Thread& creator, pid_t task, uint64_t flags);

    // Called at the PTRACE_EVENT_EXEC stop.
    void complete_exec(Thread& thread);

    // `thread` must be the current thread. These return once the kernel has released its resources, so that
    // EOF, the cleared tid, the zombie and SIGCHLD appear atomically.
    void exit_thread(Thread& thread, int status);
    void exit_process(Thread& thread, int status);

    // Ends the process of a task that the host has killed.
    void handle_tracee_death(const TraceeDied& death);

    // At the end of the run.
    void kill_all();

private:
    uint64_t make_scheduling_group(const Process& process) const;
    GuestId allocate_guest_id();
    Process& create_process(pid_t host, std::shared_ptr<AddressSpace> space);
    Thread& create_thread(Process& process, GuestId id, Tracee tracee, std::shared_ptr<FdTableOwner> table);
    Process& fork_process(Thread& creator, pid_t host, uint64_t flags);
    void remove_thread(Thread& thread);
    void release_vfork_parent(Process& process);
    void kill_and_reap_tasks(Process& process);

    const RunOptions& options_;
    SharedState& shared_;
    RunResult& result_;
    PtraceContext& ptrace_;
    TaskTable& tasks_;
    Scheduler& scheduler_;
    EventStream& events_;
    Signals& signals_;
    ExitListener on_process_exit_;
};

}  // namespace reprise
