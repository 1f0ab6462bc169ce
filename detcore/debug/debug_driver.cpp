#include "detcore/debug/debug_driver.hpp"

#include "detcore/debug/interval_split.hpp"
#include "detcore/debug/reexecution.hpp"
#include "detcore/preemption/written_pages.hpp"
#include "tracer/code/displaced_code.hpp"

namespace reprise {
namespace {

using SearchProgress = PointSearch::Progress;
using std::chrono::steady_clock;

// Never mapped. A thread that is resumed here stops with its user registers, and without the token.
constexpr GuestAddress entry_fault_address{STUB_BASE + STUB_AREA_SIZE - page_size};

// On its way out of the stub, a thread may still stop to pass on the token.
bool is_releasing_token(const Thread& thread, const Registers& registers) {
    const StubRequest request = thread.shared.time_slice.request;
    return is_stub_address(registers.rip) && thread.shared.time_slice.thread == thread.slot &&
           (request == StubRequest::token ||
            (request == StubRequest::upcall && thread.shared.upcall.kind == UpcallKind::cycle_timing_log));
}

}  // namespace

class DebugDriver::Session {
public:
    Session(Debugger& debugger, PreemptionPlan& plan) : debugger_(debugger), plan_(plan) {
        request_.stop_interval = 0;
    }

    GuestAddress enter_user_code(Thread& thread) {
        const GuestAddress rip{thread.registers.rip};
        if (!is_in_history(thread)) return rip;
        // A vDSO function that restarts its syscall runs no user code.
        if (is_stub_address(value(rip)) && !read_code(thread.process.memory, rip).starts_with('\xc3')) {
            log_.add_vdso_call(thread, thread.get_syscall_args());
            return rip;
        }
        PointSearch* search = plan_.find_search(thread);
        if (search != nullptr) search->set_suspended(true);
        begin_interval(thread, DebugStop::Kind::interval_start, 0, thread.shared.event_count);
        running_thread_ = &thread;
        if (is_checkpoint_due_ || find_split_point() != nullptr || runner_.needs_entry_stop()) {
            entry_address_ = rip;
            return entry_fault_address;
        }
        if (search != nullptr) search->set_suspended(false);
        runner_.enter_without_stop(search);
        return rip;
    }

    void report_event(Thread& thread, DebugStop::Kind kind, int status) {
        if (!is_in_history(thread)) return;
        leave_user_code();
        begin_interval(thread, kind, status, thread.shared.event_count);
        runner_.report_event(kind, status);
    }

    SearchProgress intercept_stop(Thread& thread, Stop stop) {
        if (stop.kind == Stop::Kind::signal) {
            const siginfo_t info = thread.tracee.get_signal_info();
            return is_fault(info) ? handle_fault(thread, info) : SearchProgress::unrelated;
        }
        if (&thread != running_thread_ || entry_address_) return SearchProgress::unrelated;
        if (stop.kind == Stop::Kind::interrupt) {
            if (debugger_.is_interrupt_requested) {
                runner_.handle_interrupt();
            } else if (is_split_due()) {
                runner_.run_while_suspended([&] { propose_split(thread); });
            }
            return SearchProgress::searching;
        }
        if (const Registers registers = thread.tracee.get_registers();
            !is_releasing_token(thread, registers)) {
            leave_user_code();
            log_.end_interval(thread, registers, true);
        }
        return SearchProgress::unrelated;
    }

    void after_guarded_code(Thread& thread, bool is_resumed) {
        if (!is_in_history(thread)) return;
        log_.note_unlogged_changes();
        thread.tracee.take_triggered_watchpoints();  // the next interval reports the changed values
        if (is_resumed && !is_stub_address(thread.registers.rip)) continue_in_new_interval(thread);
    }

    void on_tick() {
        if (running_thread_ == nullptr || entry_address_) return;
        if (split_ && read_host_cpu_time(running_thread_->process.host_pid) >= split_->final_cpu_time)
            commit_split();
        if (runner_.is_interrupt_due() || is_split_due()) running_thread_->tracee.interrupt();
    }

private:
    uint64_t get_interval() const { return log_.get_end() - 1; }
    std::chrono::nanoseconds get_running_time() const { return steady_clock::now() - start_time_; }
    bool has_period_elapsed(std::chrono::nanoseconds since) const {
        return get_running_time() - since >= checkpoints_.get_period();
    }

    bool is_in_history(const Thread& thread) {
        if (thread.shared.event_count < debugger_.first_event) return false;
        if (!address_space_id_) address_space_id_ = thread.process.address_space->id;
        return address_space_id_ == thread.process.address_space->id;
    }

    const ExecutionPoint* find_split_point() const {
        const auto split = debugger_.history.split_points.find(get_interval());
        return split != debugger_.history.split_points.end() ? &split->second : nullptr;
    }

    void begin_interval(Thread& thread, DebugStop::Kind kind, int status, uint64_t event_count) {
        const PointSearch* search = plan_.find_search(thread);
        const LoggedInterval& logged =
            log_.append(thread, {.kind = kind,
                                 .status = status,
                                 .thread = thread.id,
                                 .event_count = event_count,
                                 .start_time = get_running_time(),
                                 .registers = return_from_vdso(thread.process.memory, thread.registers),
                                 .preemption = search != nullptr ? &search->get_point() : nullptr});
        std::vector<GuestId>& interval_threads = debugger_.history.interval_threads;
        is_new_interval_ = get_interval() == interval_threads.size();
        if (is_new_interval_)
            interval_threads.push_back(kind == DebugStop::Kind::interval_start ? thread.id : GuestId::none);
        runner_.begin_interval(thread, get_interval(), event_count);

        const bool allows_checkpoints =
            debugger_.history.allows_checkpoints && has_private_memory(thread.process);
        if (!allows_checkpoints || checkpoints_.is_empty()) checkpoints_.clear();
        is_checkpoint_due_ = allows_checkpoints && (get_interval() == 0 || logged.has_unlogged_changes ||
                                                    has_period_elapsed(checkpoint_time_));
    }

    void leave_user_code() {
        runner_.leave_user_code();
        split_.reset();
        running_thread_ = nullptr;
    }

    // For a thread that is stopped in user code, with the search for its preemption suspended.
    void enter_stopped(Thread& thread) {
        if (is_checkpoint_due_) {
            checkpoint_time_ = get_running_time();
            if (std::unique_ptr<ProcessCopy> copy = copy_process(thread)) {
                checkpoints_.add(get_interval(), std::move(copy), get_running_time() - checkpoint_time_);
            } else {
                checkpoints_.clear();
            }
        }
        const ExecutionPoint* split_point = find_split_point();
        runner_.enter_stopped(split_point != nullptr ? &split_search_.emplace(thread, *split_point)
                                                     : plan_.find_search(thread));
    }

    std::unique_ptr<ProcessCopy> copy_process(Thread& thread) {
        std::unique_ptr<ProcessCopy> copy = ProcessCopy::create(thread);
        if (const PointSearch* search = plan_.find_search(thread);
            copy && search != nullptr && search->has_trampoline())
            search->unmap_trampoline(copy->get_current_thread());
        return copy;
    }

    SearchProgress handle_fault(Thread& thread, const siginfo_t& fault) {
        const Registers registers = thread.tracee.get_registers();
        // What the stub writes to watched memory is reported at the start of the next interval.
        if (fault.si_signo == SIGTRAP && fault.si_code == TRAP_HWBKPT && is_stub_address(registers.rip))
            return SearchProgress::searching;
        if (&thread != running_thread_) return SearchProgress::unrelated;
        split_.reset();
        if (entry_address_) {
            thread.registers = registers;
            thread.registers.rip = value(*std::exchange(entry_address_, std::nullopt));
            thread.registers = return_from_vdso(thread.process.memory, thread.registers);
            enter_stopped(thread);
            return SearchProgress::searching;
        }
        if (runner_.handle_fault(fault)) return SearchProgress::searching;

        const SearchProgress progress =
            split_search_ ? split_search_->handle_fault(fault) : plan_.handle_fault(thread, fault);
        if (progress == SearchProgress::searching) {
            runner_.insert_breakpoints();
            return progress;
        }
        leave_user_code();
        log_.end_interval(thread, progress == SearchProgress::found ? thread.registers : registers, false);
        if (!split_search_) return progress;
        split_search_.reset();
        if (progress == SearchProgress::unrelated) return progress;
        continue_in_new_interval(thread);
        return SearchProgress::searching;
    }

    // Without an event in between. Other processes may have made some, at times that differ between replays.
    void continue_in_new_interval(Thread& thread) {
        if (PointSearch* search = plan_.find_search(thread)) search->set_suspended(true);
        begin_interval(thread, DebugStop::Kind::interval_start, 0, log_[get_interval()].event_count);
        running_thread_ = &thread;
        enter_stopped(thread);
    }

    // An interval that an earlier replay has run may have positions that a split would invalidate.
    bool is_split_due() const {
        return !split_ && is_new_interval_ && !checkpoints_.is_empty() && runner_.is_running_freely() &&
               request_.stop_interval == UINT64_MAX &&
               has_period_elapsed(std::max(split_time_, log_[get_interval()].start_time));
    }

    void propose_split(Thread& thread) {
        split_time_ = get_running_time();
        std::vector<uint64_t> written_pages = list_unshared_pages(thread);
        std::unique_ptr<ProcessCopy> copy = copy_process(thread);
        // The check for a preemption can take far longer than the loop that it is in.
        const int max_slowdown = plan_.is_searching(thread) ? 60 : 4;
        if (copy)
            split_ = find_interval_split(thread, std::move(copy), std::move(written_pages), max_slowdown);
        split_cost_ = get_running_time() - split_time_;
    }

    void commit_split() {
        IntervalSplit split = std::move(*split_);
        split_.reset();
        debugger_.history.split_points[get_interval()] = std::move(split.point);
        debugger_.history.interval_threads.push_back(running_thread_->id);
        log_.append_split(split.checkpoint->get_current_thread().registers, checkpoint_time_ = split_time_);
        checkpoints_.add(get_interval(), std::move(split.checkpoint), split_cost_);
        runner_.renumber_interval(get_interval());
    }

    void handle_stop(const DebugStop& stop, Thread& thread) {
        split_.reset();
        const steady_clock::time_point pause_start = steady_clock::now();
        ask_debugger(debugger_, stop, ProcessView(thread.process), request_);
        if (request_.checkpoint_action != CheckpointAction::none) {
            reexecution_.run(thread.process);
            runner_.mute();
        }
        start_time_ += steady_clock::now() - pause_start;
    }

    Debugger& debugger_;
    PreemptionPlan& plan_;
    ActiveRequest request_;
    IntervalRunner runner_{debugger_, request_, std::bind_front(&Session::handle_stop, this)};
    IntervalLog log_;
    CheckpointStore checkpoints_{log_, debugger_.checkpoints};
    Reexecution reexecution_{debugger_, request_, log_, checkpoints_};

    std::optional<uint64_t> address_space_id_;   // of the debugged program, once it has started
    Thread* running_thread_ = nullptr;           // in user code, or on its way there
    std::optional<GuestAddress> entry_address_;  // while that thread is diverted to entry_fault_address
    bool is_new_interval_ = false;               // no earlier replay has reached it
    bool is_checkpoint_due_ = false;

    std::optional<IntervalSplit> split_;       // until it is final
    std::optional<PointSearch> split_search_;  // for a split that an earlier replay has made

    steady_clock::time_point start_time_ = steady_clock::now();  // moved on by each pause
    std::chrono::nanoseconds checkpoint_time_{};
    std::chrono::nanoseconds split_time_{};
    std::chrono::nanoseconds split_cost_{};
};

DebugDriver::DebugDriver(Debugger* debugger, PreemptionPlan& plan)
    : debugger_(debugger),
      session_(debugger != nullptr ? std::make_unique<Session>(*debugger, plan) : nullptr) {}

DebugDriver::~DebugDriver() = default;

GuestAddress DebugDriver::enter_user_code(Thread& thread) { return session_->enter_user_code(thread); }

SearchProgress DebugDriver::intercept_stop(Thread& thread, Stop stop) {
    return is_debugging(thread) ? session_->intercept_stop(thread, stop) : SearchProgress::unrelated;
}

void DebugDriver::before_event(Thread& thread, uint16_t call, const SyscallArgs& args) {
    if (is_debugging(thread) && (call == call_signal || call == call_exited))
        session_->report_event(thread, call == call_signal ? DebugStop::Kind::signal : DebugStop::Kind::exit,
                               static_cast<int>(args[0]));
}

void DebugDriver::after_guarded_code(Thread& thread, bool is_resumed) {
    if (is_debugging(thread)) session_->after_guarded_code(thread, is_resumed);
}

void DebugDriver::on_tick() {
    if (session_) session_->on_tick();
}

}  // namespace reprise
