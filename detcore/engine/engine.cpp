#include "detcore/engine/engine.hpp"

#include "base/text.hpp"
#include "detcore/abi/segment_state.hpp"
#include "detcore/engine/deadlock.hpp"
#include "detcore/engine/stub_image.hpp"
#include "detcore/engine/stub_setup.hpp"
#include "detcore/external/stdin_source.hpp"
#include "detcore/ipc/handlers.hpp"
#include "detcore/net/gateway.hpp"
#include "detcore/net/inherited_socket.hpp"
#include "detcore/net/unreachable.hpp"
#include "detcore/process/core_dump.hpp"
#include "detcore/syscalls/handlers.hpp"

namespace reprise {
namespace {

// The tracer holds a descriptor for each guest process. The command has its own limit by now.
class ScopedNofileLimit {
public:
    ScopedNofileLimit() {
        ::getrlimit(RLIMIT_NOFILE, &saved_limit_);
        const rlimit raised_limit{saved_limit_.rlim_max, saved_limit_.rlim_max};
        ::setrlimit(RLIMIT_NOFILE, &raised_limit);
    }
    ScopedNofileLimit(const ScopedNofileLimit&) = delete;
    ScopedNofileLimit& operator=(const ScopedNofileLimit&) = delete;
    ~ScopedNofileLimit() { ::setrlimit(RLIMIT_NOFILE, &saved_limit_); }

private:
    rlimit saved_limit_{};
};

}  // namespace

Engine::Engine(const RunOptions& options, SessionLink& link, StandardInput& input,
               std::span<RunObserver* const> observers)
    : options_(options),
      link_(link),
      observers_(observers),
      segment_(get_stub_image(), sizeof(SegmentState)) {
    external_io_.add_source(make_stdin_source(shared_, tasks_, scheduler_, external_io_, input));
    for (PassedSocket& socket : passed_descriptors_.take_sockets())
        external_io_.add_source(make_inherited_socket_source(options, shared_, tasks_, scheduler_,
                                                             host_queries_, external_io_, std::move(socket)));
    if (options.has_external_access())
        external_io_.add_source(make_gateway(shared_, tasks_, external_io_, options));
    shared_.time_slice.checkpoint_event = options.controller != nullptr ? 0 : UINT64_MAX;
    events_.set_emit_listener([this](Thread& thread, uint16_t call, const SyscallArgs& args) {
        debug_.before_event(thread, call, args);
        if (call == call_exited && !options_.is_replay())
            dump_core_if_enabled(thread, static_cast<int>(args[0]), options_, changes_, result_);
    });
    fill_settings(shared_.settings, options, host_queries_);
    shared_.inodes.expects_copy_up = options.corrections.contains(Correction::overlay_inodes);
}

syscalls::HandlerTable Engine::make_handler_table() {
    syscalls::HandlerTable table;
    syscalls::add_emulated_file_handlers(table, open_files_, terminals_);
    syscalls::add_clone_handlers(table, options_, diagnostics_, tasks_, open_files_, code_, events_,
                                 lifecycle_, pid_fds_, credentials_);
    syscalls::add_directory_handlers(table, options_, host_queries_, open_files_, paths_, procfs_);
    syscalls::add_priority_handlers(table, tasks_, host_queries_, credentials_);
    syscalls::add_process_handlers(table, tasks_, host_queries_, credentials_);
    syscalls::add_process_memory_handlers(table, tasks_);
    syscalls::add_seccomp_handlers(table, diagnostics_);
    syscalls::add_signal_handlers(table, diagnostics_, tasks_, open_files_, signals_, external_io_);
    syscalls::add_timer_handlers(table, tasks_, timers_, open_files_, signals_);
    syscalls::add_wait_handlers(table, diagnostics_, tasks_, scheduler_, open_files_, signals_, pid_fds_);
    syscalls::add_message_queue_handlers(table, ipc_);
    syscalls::add_semaphore_handlers(table, ipc_);
    syscalls::add_shared_memory_handlers(table, credentials_, ipc_);
    syscalls::add_posix_queue_handlers(table, diagnostics_, tasks_, scheduler_, host_queries_, credentials_,
                                       open_files_, signals_, ipc_);
    return table;
}

std::unique_ptr<SwitchPolicy> Engine::make_chooser() {
    if (options_.chaos.traces_accesses) return make_access_tracer(shared_, tasks_, result_.accesses);
    return options_.chaos.schedule ? make_random_policy(options_, shared_, tasks_, scheduler_)
                                   : make_planned_policy(options_.chaos.switches);
}

void Engine::on_process_exit(const Process& process) {
    pid_fds_.notify_exit(process);
    ipc_.on_process_exit(process);
    terminals_.on_process_exit(process);
}

RunEnded Engine::make_deadlock_end() const {
    return {ExitReason::deadlock,
            describe_deadlock(tasks_, options_.shows_deadlock_stacks ? &unwinder_ : nullptr)};
}

void Engine::advance_idle_clock() {
    const VirtualTime deadline = deadlines_.get_next_while_idle();
    // A run that follows a schedule gets its signals from there.
    if (scheduler_.release_delayed_early(deadline)) return;
    const bool awaits_signal = deadline == VirtualTime::never && !options_.schedule_to_follow &&
                               is_waiting_for_external_signal(tasks_);
    if (external_io_.wait_until(deadline, awaits_signal)) return;
    if (deadline == VirtualTime::never) throw make_deadlock_end();
    shared_.now = std::max(shared_.now, deadline);
}

void Engine::run_next_slice() {
    result_.time_slice_count++;
    if (Ticker::take_tick()) external_io_.check_interrupts();
    open_files_.remove_closed();
    timers_.fire_due();
    external_io_.forward_output();
    external_io_.deliver_input();
    io_signals_.forward();
    scheduler_.wake_due();
    Thread* thread = scheduler_.pick_next_thread();
    if (!token_.is_active())
        return thread != nullptr ? void(time_slices_.run(*thread)) : advance_idle_clock();
    if (thread != nullptr) return parallel_.start(*thread);
    if (parallel_.run_threads()) return;
    Ticker::sample_lock(nullptr);  // nobody waits for the token
    if (!parallel_.wait_while_idle()) throw make_deadlock_end();
    Ticker::sample_lock(&shared_.token.lock);
}

// Any `step` may find that the host killed a guest, not necessarily the current thread.
template <typename Step>
void Engine::run_handling_deaths(Step step) {
    try {
        step();
    } catch (const TraceeDied& death) {
        token_.is_active() ? parallel_.handle_death(death) : lifecycle_.handle_tracee_death(death);
        for (const auto& [id, thread] : tasks_.threads)
            if (thread->status == Thread::Status::running &&
                !std::ranges::contains(shared_.running, thread->slot))
                scheduler_.requeue(*thread);
    }
    tasks_.ended_threads.clear();
    tasks_.ended_processes.clear();
}

void Engine::report_surviving_processes() {
    constexpr size_t max_reported = 10;
    std::vector<std::string>& notes = result_.notes;
    size_t count = 0;
    for (const auto& [id, process] : tasks_.processes)
        if (!process->exit_status && ++count <= max_reported)
            notes.push_back(fmt::format("killed `{}`, which outlived the command",
                                        shell_join(process->read_command_line())));
    if (count > max_reported) notes.push_back(fmt::format("and {} more", count - max_reported));
}

// A thread killed inside a syscall may have changed a file without notifying observers. A thread that does
// not stop within max_ticks is not in a syscall.
void Engine::wait_for_syscall_exit() try {
    constexpr int max_ticks = 25;
    TimeSlice& time_slice = shared_.time_slice;
    time_slice.may_hand_off = false;
    time_slice.deadline = VirtualTime::start;
    Thread* current_thread = scheduler_.find(time_slice.thread);
    for (int tick = 0; current_thread != nullptr && tick < max_ticks; tick++)
        if (current_thread->tracee.wait()) return;
} catch (const TraceeDied&) {  // Death also ends the syscall.
}

void Engine::run_to_end(Tracee command, Ticker& ticker) {
    run_handling_deaths([&] {
        Thread& thread = lifecycle_.start_command(command);
        if (debug_.is_debugging(thread)) thread.state.checkpoint_event = 0;
        time_slices_.run_first(thread);
    });
    while (!tasks_.threads.empty() && (!tasks_.command_status || shared_.now < tasks_.descendant_deadline)) {
        const bool is_measured = preemptor_.needs_measured_timing() ||
                                 (options_.timing == Timing::real && tasks_.has_command_started());
        if (is_measured && !token_.is_active()) {
            token_.activate(external_io_.is_following());
            ticker.set_period(ParallelRunner::tick_interval);
            Ticker::sample_lock(&shared_.token.lock);
        }
        run_handling_deaths([&] { run_next_slice(); });
    }
    external_io_.forward_output();
    report_surviving_processes();
}

void Engine::drain_last_events() try {
    Thread* current = scheduler_.find(shared_.time_slice.thread);
    if (!tasks_.threads.empty())
        events_.drain(current != nullptr ? *current : *tasks_.threads.begin()->second);
} catch (const RunEnded&) {
    return;  // the run has already ended
}

void Engine::run_tracer_loop() {
    // A write to a guest that has gone must not end Reprise.
    sigset_t broken_pipe{};
    ::sigaddset(&broken_pipe, SIGPIPE);
    ::pthread_sigmask(SIG_BLOCK, &broken_pipe, nullptr);
    io_signals_.start();

    core_.pin();
    Ticker ticker(Watchdog::tick_interval);
    const pid_t task = link_.forked.get_future().get();
    if (task == 0) return;
    const Tracee command = Tracee::seize(ptrace_.reaper, task);
    core_.pin(task);
    const ScopedNofileLimit nofile_limit;
    link_.seized.set_value();

    try {
        run_to_end(command, ticker);
    } catch (RunEnded& end) {
        result_.exit_reason = end.reason;
        result_.message = std::move(end.message);
    }
    if (token_.is_active()) {
        parallel_.quiesce();
    } else if (result_.exit_reason == ExitReason::timeout) {
        wait_for_syscall_exit();
    }
    lifecycle_.kill_all();
    hint_at_unreachable(shared_, diagnostics_);
    drain_last_events();
    events_.finish();
    host_queries_.cycle_result_buffer();
    host_queries_.report_written_files();
    if (token_.is_active()) token_.cycle_log();
    if (external_io_.get_interrupt_signal() != 0 && result_.exit_reason == ExitReason::finished)
        result_.exit_reason = ExitReason::interrupted;
    result_.status = tasks_.command_status.value_or(
        external_io_.get_interrupt_signal() != 0 ? external_io_.get_interrupt_signal() : SIGKILL);
    result_.event_count = shared_.event_count;
    result_.elapsed = shared_.now;
    result_.max_observed_file_time = std::min(shared_.max_observed_file_time, shared_.now);
    result_.process_count = tasks_.process_count;
    result_.thread_count = tasks_.thread_count;
    result_.tracer_stops = ptrace_.stop_count;
    result_.token_held_percent = Ticker::get_lock_held_percent();
    patcher_.save();
}

}  // namespace reprise
