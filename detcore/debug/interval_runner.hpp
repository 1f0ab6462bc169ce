// Runs a process's intervals under a Debugger's request, with its breakpoints, watchpoints, steps and
// counter.
//
// Breakpoints are in memory only while a thread runs user code, so no fork, syscall or digest sees them.
// While the process is stopped or single-stepped, the search for the end of the interval is suspended too.
#pragma once

#include <functional>
#include <list>

#include "detcore/api/debugger.hpp"
#include "detcore/preemption/point_search.hpp"
#include "tracer/breakpoint.hpp"

namespace reprise {

// The Debugger's last request. It passes between the replayed process and the copies of its checkpoints.
struct ActiveRequest : ResumeRequest {
    std::map<Watchpoint, std::string> watched_values{};  // as of the last stop
    uint64_t arrival_count = 0;                          // since then
};

class IntervalRunner {
public:
    // Gets the Debugger's next request into the ActiveRequest, with ask_debugger().
    using StopHandler = std::function<void(const DebugStop&, Thread&)>;

    IntervalRunner(Debugger& debugger, ActiveRequest& request, StopHandler on_stop)
        : debugger_(debugger), request_(request), on_stop_(std::move(on_stop)) {}

    // Comes first for each interval. `thread` has current Thread::registers.
    void begin_interval(Thread& thread, uint64_t interval, uint64_t event_count);

    // One of these follows. `end_search` is null unless the interval ends at an execution point.
    void report_event(DebugStop::Kind kind, int status);
    bool needs_entry_stop() const;
    void enter_without_stop(PointSearch* end_search);  // leaves the thread's real registers alone
    void enter_stopped(PointSearch* end_search);       // for a thread that is stopped in user code
    void enter_midway(PointSearch* end_search);        // the same at a bookmark

    // Changes the number of the running interval, which has been split in the past.
    void renumber_interval(uint64_t interval) { interval_ = interval; }

    // True if the fault is the debugger's, and the thread is to be resumed. Otherwise the caller gives it to
    // the search, and then calls insert_breakpoints() or leave_user_code().
    bool handle_fault(const siginfo_t& fault);
    void insert_breakpoints();
    void leave_user_code();

    // Whether the Debugger's interrupt has waited long enough for the next interval. Call it once a tick.
    bool is_interrupt_due();
    void handle_interrupt();

    // For a thread that has been interrupted between its traps. Calls `work` with the guest's own code and
    // current Thread::registers, unless that is not possible at this instruction.
    void run_while_suspended(const std::function<void()>& work);

    // For a fork that was made during a stop. Clobbers its real registers.
    void unmap_trampolines(Thread& fork) const;

    // Ignores the request for the rest of the interval, which a copy has already run.
    void mute() { is_muted_ = true; }
    bool is_running_freely() const { return !is_muted_ && !request_.is_single_step && !counter_; }

private:
    bool is_entry_requested() const;
    PointSearch* get_active_search() { return is_counting_ ? &*counter_ : end_search_; }
    std::optional<Registers> get_interrupted_registers();
    void handle_watchpoint_trap(const std::set<Watchpoint>& triggered);
    void suspend_traps(Registers registers);
    void suspend_counter();
    GuestAddress get_next_instruction();
    void report_arrival(const std::set<Watchpoint>& triggered);
    void report_stop(DebugStop stop);
    bool is_stop_address(GuestAddress address) const;
    void prepare_to_resume();
    std::optional<std::set<GuestAddress>> step_instruction();
    void start_counter();
    void remove_counter();

    void load_watchpoints();
    std::vector<Watchpoint>& get_loaded_watchpoints();
    std::set<Watchpoint> find_triggered_watchpoints();
    std::set<Watchpoint> find_changed_watchpoints() const;

    Debugger& debugger_;
    ActiveRequest& request_;
    StopHandler on_stop_;

    Thread* thread_ = nullptr;
    uint64_t interval_ = 0;
    uint64_t event_count_ = 0;
    PointSearch* end_search_ = nullptr;
    bool is_muted_ = false;
    unsigned interrupt_tick_count_ = 0;

    std::optional<std::set<GuestAddress>> step_ends_;  // while the thread runs freely through one step
    std::set<GuestAddress> active_addresses_;
    std::list<Breakpoint> breakpoints_;
    std::map<GuestId, std::vector<Watchpoint>> loaded_watchpoints_;  // in each task's debug registers

    ExecutionPoint counter_point_;
    std::optional<PointSearch> counter_;  // has a trampoline
    bool is_counting_ = false;            // its patch is in place, and that of the end search is not
    uint64_t countdown_start_ = 0;
};

// Reports `stop`, and replaces `request` with the reply.
void ask_debugger(Debugger& debugger, const DebugStop& stop, const StoppedProcess& process,
                  ActiveRequest& request);

}  // namespace reprise
