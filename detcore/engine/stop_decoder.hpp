// Resumes the current thread, and finds out why it has stopped. It makes no scheduling decision.
#pragma once

#include "detcore/chaos/switcher.hpp"
#include "detcore/code/guest_code.hpp"
#include "detcore/code/semaphore_guard.hpp"
#include "detcore/engine/upcall_server.hpp"
#include "detcore/events/event_stream.hpp"
#include "detcore/fs/path_map.hpp"
#include "detcore/host/host_queries.hpp"
#include "detcore/process/lifecycle.hpp"
#include "detcore/process/signals.hpp"
#include "detcore/sched/scheduler.hpp"
#include "detcore/task/ptrace_context.hpp"
#include "detcore/task/task_table.hpp"
#include "tracer/code/patcher.hpp"

namespace reprise {

enum class StopReason : uint8_t {
    transparent,     // to be resumed: the stop depends on patching or on real time, so the scheduler must not
                     // see it
    ready,           // in user code or at a syscall of the tracer, as Thread::resume_point says
    blocked,         // in a syscall of the stub; see ThreadState::wait
    spinning,        // in a loop that changes nothing
    preemption_due,  // in user code, by the watchdog's decision or by the schedule that the run follows
    exited,
    passing_token,  // see StubRequest::token
};

struct ThreadStop {
    Thread& thread;
    Stop stop;
};

class StopDecoder {
public:
    StopDecoder(SharedState& shared, Patcher& patcher, PtraceContext& ptrace, TaskTable& tasks,
                Scheduler& scheduler, HostQueries& host_queries, PathTranslator& paths, GuestCode& code,
                EventStream& events, Signals& signals, Lifecycle& lifecycle, Switcher& switcher,
                UpcallServer& upcalls, PreemptionPlan& plan, DebugDriver& debug, SemaphoreGuard& semaphores)
        : shared_(shared),
          patcher_(patcher),
          ptrace_(ptrace),
          tasks_(tasks),
          scheduler_(scheduler),
          host_queries_(host_queries),
          paths_(paths),
          code_(code),
          events_(events),
          signals_(signals),
          lifecycle_(lifecycle),
          switcher_(switcher),
          upcalls_(upcalls),
          plan_(plan),
          debug_(debug),
          semaphores_(semaphores) {}

    DebugDriver& get_debug_driver() const { return debug_; }

    // As of the last stop: a direct handoff may have made another thread current since.
    Thread& get_current() const { return *current_; }
    void set_current(Thread& thread);

    void resume(Thread& thread);

    // Nothing if a tick or an unrelated report came first.
    std::optional<ThreadStop> wait();

    // Handles what needs no decision, such as upcalls, unpatched sites and trapped instructions.
    StopReason decode(Thread& thread, Stop stop);

    // The part of that which needs no token, for a thread that does not hold it. Nothing if decode() has to
    // follow.
    std::optional<StopReason> decode_without_token(Thread& thread, Stop stop);

    // Whether the current thread may be executing a program in a process with several threads.
    bool may_exec() const { return may_exec_; }

    // Catches up with direct handoffs, at a stop that only the current thread can reach.
    void sync_current(const Thread& stopped);

    // Whether the current thread is in an exec, or on its way from the stub to a stop.
    bool is_in_transition() const;

private:
    std::optional<ThreadStop> wait_among_parked();
    StopReason on_syscall(Thread& thread);
    StopReason on_unpatched_syscall(Thread& thread);
    StopReason on_signal(Thread& thread);
    std::optional<StopReason> continue_search(Thread& thread, const siginfo_t& fault);
    bool try_emulate_in_stub(Thread& thread, const ReplacedInstruction& trapped);
    StopReason on_exec(Thread& thread);
    void enter_stub(Thread& thread, uint32_t StubExports::* entry);

    SharedState& shared_;
    Patcher& patcher_;
    PtraceContext& ptrace_;
    TaskTable& tasks_;
    Scheduler& scheduler_;
    HostQueries& host_queries_;
    PathTranslator& paths_;
    GuestCode& code_;
    EventStream& events_;
    Signals& signals_;
    Lifecycle& lifecycle_;
    Switcher& switcher_;
    UpcallServer& upcalls_;
    PreemptionPlan& plan_;
    DebugDriver& debug_;
    SemaphoreGuard& semaphores_;
    Thread* current_ = nullptr;
    uint64_t last_stub_fault_ = UINT64_MAX;  // an event index
    bool may_exec_ = false;                  // in a process with several threads
};

}  // namespace reprise
