#include "detcore/debug/reexecution.hpp"

#include <fmt/format.h>

#include "tracer/ticker.hpp"

namespace reprise {
namespace {

// Unwinds to Reexecution::run(), which discards the copy.
struct RestoreRequested {};

}  // namespace

void Reexecution::run(const Process& replayed) {
    replayed_ = &replayed;
    for (bool is_done = false; !is_done;) {
        try {
            run_from_checkpoint();
            is_done = true;
        } catch (const RestoreRequested&) {
            continue;
        } catch (const TraceeDied&) {
            throw CheckpointFailure{"the host killed a checkpoint"};
        }
    }
    runner_.reset();
    copy_.reset();
}

void Reexecution::run_from_checkpoint() {
    const bool is_at_bookmark = std::exchange(request_.checkpoint_action, CheckpointAction::none) ==
                                CheckpointAction::restore_bookmark;
    const auto [first_interval, checkpoint] =
        is_at_bookmark ? std::pair<uint64_t, ProcessCopy&>(bookmark_.interval, *bookmark_.copy)
                       : checkpoints_.find(request_.stop_interval);
    restore(checkpoint);
    checkpoint_time_ = log_[first_interval].start_time;
    run_interval(first_interval, is_at_bookmark);
    for (uint64_t interval = first_interval + 1; interval < log_.get_end(); interval++) {
        if (log_[interval].has_unlogged_changes) {
            restore(checkpoints_.find(interval).second);
        } else {
            copy_->apply(log_[interval]);
        }
        save_checkpoint_if_due(interval);
        run_interval(interval, false);
    }
}

void Reexecution::restore(ProcessCopy& checkpoint) {
    runner_.reset();
    checkpoint.check_mapped_files();
    copy_ = checkpoint.clone();
    // It has the trap sites of libraries that are loaded later, too.
    copy_->get_current_thread().process.address_space->code = replayed_->address_space->code;
    runner_.emplace(debugger_, request_,
                    [this](const DebugStop& stop, Thread& /*thread*/) { handle_stop(stop); });
}

// The debugger is likely to return to an interval that it asks for.
void Reexecution::save_checkpoint_if_due(uint64_t interval) {
    const LoggedInterval& logged = log_[interval];
    if (checkpoints_.contains(interval)) checkpoint_time_ = logged.start_time;
    constexpr int target_period_divisor = 16;
    const auto period =
        checkpoints_.get_period() / (interval == request_.stop_interval ? target_period_divisor : 1);
    if (logged.start_time - checkpoint_time_ < 2 * period) return;
    checkpoint_time_ = logged.start_time;
    const auto start = std::chrono::steady_clock::now();
    std::unique_ptr<ProcessCopy> checkpoint = copy_->clone();
    checkpoints_.add(interval, std::move(checkpoint), std::chrono::steady_clock::now() - start);
}

void Reexecution::run_interval(uint64_t interval, bool is_at_bookmark) {
    const LoggedInterval& logged = log_[interval];
    Thread& thread = copy_->get_current_thread();
    runner_->begin_interval(thread, interval, logged.event_count);
    if (logged.kind != DebugStop::Kind::interval_start)
        return runner_->report_event(logged.kind, logged.status);

    const auto split = debugger_.history.split_points.find(interval);
    const ExecutionPoint* end_point =
        split != debugger_.history.split_points.end() ? &split->second : logged.preemption;
    std::optional<PointSearch> end_search;
    if (end_point != nullptr) end_search.emplace(thread, *end_point);
    PointSearch* search = end_search ? &*end_search : nullptr;
    if (is_at_bookmark) {
        runner_->enter_midway(search);
    } else if (search != nullptr || runner_->needs_entry_stop()) {
        runner_->enter_stopped(search);
    } else {
        thread.registers.orig_rax = no_syscall;
        thread.tracee.set_registers(thread.registers);
        runner_->enter_without_stop(nullptr);
    }

    thread.registers = wait_for_interval_end(interval, end_search);
    runner_->leave_user_code();
    if (end_search) end_search->end();
    if (logged.end_checksum && *logged.end_checksum != compute_end_checksum(thread.registers))
        throw CheckpointFailure{
            fmt::format("it diverged from the replay after event {}", logged.event_count)};
}

Registers Reexecution::wait_for_interval_end(uint64_t interval, std::optional<PointSearch>& end_search) {
    Thread& thread = copy_->get_current_thread();
    // A copy that has diverged may never reach the end. This counts only CPU time between two stops.
    constexpr int max_slowdown = 100;
    const auto timeout = interval + 1 < log_.get_end()
                             ? max_slowdown * (log_[interval + 1].start_time - log_[interval].start_time) +
                                   std::chrono::seconds(1)
                             : std::chrono::nanoseconds::max();
    for (;;) {
        thread.tracee.resume();
        std::optional<Stop> stop;
        std::optional<std::chrono::nanoseconds> start_time;
        while (!(stop = thread.tracee.wait())) {
            const std::chrono::nanoseconds cpu_time = read_host_cpu_time(thread.process.host_pid);
            if (!start_time) start_time = cpu_time;
            if (cpu_time - *start_time > timeout)
                throw CheckpointFailure{
                    fmt::format("it missed a preemption after event {}", log_[interval].event_count)};
            if (Ticker::take_tick() && runner_->is_interrupt_due()) thread.tracee.interrupt();
        }
        if (stop->kind == Stop::Kind::syscall) return thread.tracee.get_registers();
        if (stop->kind == Stop::Kind::interrupt) {
            if (debugger_.is_interrupt_requested) runner_->handle_interrupt();
            continue;
        }
        const siginfo_t info = thread.tracee.get_signal_info();
        if (!is_fault(info) || runner_->handle_fault(info)) continue;
        const auto progress = end_search ? end_search->handle_fault(info) : PointSearch::Progress::unrelated;
        if (progress == PointSearch::Progress::found) return thread.registers;
        if (progress == PointSearch::Progress::unrelated) return thread.tracee.get_registers();
        runner_->insert_breakpoints();
    }
}

void Reexecution::handle_stop(DebugStop stop) {
    stop.is_reexecuted = true;
    ask_debugger(debugger_, stop, *copy_, request_);
    if (request_.checkpoint_action == CheckpointAction::none) return;
    if (request_.checkpoint_action != CheckpointAction::save_bookmark) throw RestoreRequested{};
    request_.checkpoint_action = CheckpointAction::none;
    bookmark_ = {stop.interval, copy_->clone()};
    runner_->unmap_trampolines(bookmark_.copy->get_current_thread());
    Thread& thread = copy_->get_current_thread();
    thread.tracee.set_registers(thread.registers);
}

}  // namespace reprise
