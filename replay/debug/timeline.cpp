#include "replay/debug/timeline.hpp"

#include <fmt/core.h>
#include <sys/wait.h>

#include "replay/debug/predecessor.hpp"

namespace reprise {
namespace {

using StopCause = TimelineStop::Reason;
using WatchedValues = std::map<Watchpoint, std::string>;

WatchedValues read_watched_values(const StoppedProcess& process, const Traps& traps) {
    WatchedValues values;
    for (const Watchpoint& watchpoint : traps.watchpoints)
        values[watchpoint] = process.read_memory(watchpoint.address, watchpoint.size);
    return values;
}

// For an instruction of `thread` that has just been undone.
std::optional<TimelineStop> find_undone_access(const StoppedProcess& process, GuestId thread,
                                               const WatchedValues& later_values) {
    for (const auto& [watchpoint, later_value] : later_values) {
        const auto overlaps = [&](MemoryRange range) {
            return range.start < watchpoint.address + watchpoint.size &&
                   watchpoint.address < range.start + range.size;
        };
        if (process.read_memory(watchpoint.address, watchpoint.size) != later_value ||
            (watchpoint.includes_reads &&
             std::ranges::any_of(decode_next_effects(process, thread).reads, overlaps)))
            return TimelineStop{.reason = StopCause::watchpoint, .thread = thread, .watchpoint = watchpoint};
    }
    return std::nullopt;
}

}  // namespace

DebugTimeline::DebugTimeline(const DebugOptions& options, std::optional<uint64_t> event,
                             std::function<bool()> is_interrupted)
    : options_(options), cursor_(options, std::move(is_interrupted)) {
    cursor_.start_after_event(event.value_or(0));
}

std::optional<TimelineStop> DebugTimeline::find_trap(const Traps& traps) const {
    const DebugStop& stop = cursor_.get_stop();
    for (const Watchpoint& watchpoint : stop.watchpoints)
        if (traps.watchpoints.contains(watchpoint))
            return TimelineStop{
                .reason = StopCause::watchpoint, .thread = stop.thread, .watchpoint = watchpoint};
    if (traps.breakpoints.contains(stop.next_instruction))
        return TimelineStop{StopCause::breakpoint, stop.thread};
    return std::nullopt;
}

TimelineStop DebugTimeline::report_history_end() {
    const DebugStop& stop = cursor_.get_stop();
    const int process = value(options_.target.process);
    if (stop.kind != DebugStop::Kind::exit) {
        options_.print_message(
            fmt::format("the recording ends, or process {} executes another program, after event {}", process,
                        stop.event_count));
    } else if (WIFSIGNALED(stop.status)) {
        options_.print_message(
            fmt::format("process {} is killed by {}", process, get_signal_name(WTERMSIG(stop.status))));
    } else {
        options_.print_message(
            fmt::format("process {} exits with status {}", process, WEXITSTATUS(stop.status)));
    }
    return {StopCause::history_end, stop.thread};
}

TimelineStop DebugTimeline::run_with_fallback(const std::function<TimelineStop()>& run) {
    const Position start = get_position();
    try {
        return run();
    } catch (const CheckpointFailure& failure) {
        options_.print_message(fmt::format(
            "cannot use a checkpoint: {}. From now on, going back replays from the start", failure.reason));
        undo_log_.reset();
        cursor_.disable_checkpoints();
        cursor_.seek(start);
        return run();
    }
}

TimelineStop DebugTimeline::run_forward(const Traps& traps, std::optional<GuestId> stepping_thread) {
    return run_with_fallback([&] { return continue_forward(traps, stepping_thread); });
}

TimelineStop DebugTimeline::continue_forward(const Traps& traps, std::optional<GuestId> stepping_thread) {
    const bool has_undone_steps = undo_log_ && undo_log_->has_undone_steps();
    if (const Position position = leave_undo_log(); has_undone_steps) cursor_.seek(position);
    while (cursor_.advance({.traps = traps,
                            .is_single_step = stepping_thread == get_current_thread(),
                            .stop_thread = stepping_thread.value_or(GuestId::none)})) {
        const DebugStop& stop = cursor_.get_stop();
        if (stop.kind == DebugStop::Kind::signal) return {StopCause::signal, stop.thread, stop.status};
        if (stop.kind == DebugStop::Kind::exit && WIFSIGNALED(stop.status))
            return {StopCause::signal, stop.thread, WTERMSIG(stop.status)};
        const std::optional<TimelineStop> trap = find_trap(traps);
        if (trap && trap->reason == StopCause::watchpoint) return *trap;
        // The end of an interval is the same state as the start of the thread's next one.
        if (stop.next_instruction != GuestAddress::null && stop.thread == stepping_thread)
            return {StopCause::step, stop.thread};
        if (trap) return *trap;
    }
    return report_history_end();
}

TimelineStop DebugTimeline::run_backward(const Traps& traps, std::optional<GuestId> stepping_thread) {
    return run_with_fallback([&]() -> TimelineStop {
        if (cursor_.is_exact())
            return stepping_thread ? step_backward(traps, *stepping_thread) : continue_backward(traps);
        options_.print_message(
            "cannot execute backwards from an interrupted computation; going to the last exact position "
            "before it");
        cursor_.seek(leave_undo_log());
        return {StopCause::history_begin, get_current_thread()};
    });
}

// Returns the debugger's position.
Position DebugTimeline::leave_undo_log() {
    const Position position = get_position();
    undo_log_.reset();
    return position;
}

void DebugTimeline::seek_with_undo_log(Position target) {
    constexpr uint64_t max_logged_steps = 2000;
    uint64_t step_count = 0;
    for (; step_count < max_logged_steps && !target.moves.empty() &&
           std::holds_alternative<SingleStep>(target.moves.back().condition);
         step_count++)
        target.retract();
    cursor_.seek(target);
    UndoLog log(cursor_.get_process(), get_current_thread());
    for (; step_count > 0; step_count--) {
        log.save_step();
        cursor_.advance({.is_single_step = true});
    }
    undo_log_.emplace(std::move(log));
    undo_position_ = cursor_.get_position();
}

// Returns the watchpoint that the undone instruction triggers, if any.
std::optional<TimelineStop> DebugTimeline::undo_step(const Traps& traps) {
    const WatchedValues values = read_watched_values(*undo_log_, traps);
    undo_log_->undo_step();
    undo_position_.retract();
    return find_undone_access(*undo_log_, get_current_thread(), values);
}

// Of those with instructions. Without a `thread`, any thread's will do.
std::optional<uint64_t> DebugTimeline::find_previous_interval(uint64_t interval,
                                                              std::optional<GuestId> thread) const {
    while (interval-- > 0)
        if (const GuestId owner = cursor_.get_interval_threads()[interval];
            owner != GuestId::none && owner == thread.value_or(owner))
            return interval;
    return std::nullopt;
}

TimelineStop DebugTimeline::step_backward(const Traps& traps, GuestId thread) {
    const TimelineStop completed{StopCause::step, thread};
    const bool is_current = thread == get_current_thread();
    if (is_current && undo_log_ && undo_log_->can_undo()) return undo_step(traps).value_or(completed);

    const WatchedValues values = read_watched_values(get_process(), traps);
    const Position position = get_position();
    if (is_current && !position.moves.empty()) {
        undo_log_.reset();
        seek_with_undo_log(find_previous_position(cursor_, position));
    } else {
        const std::optional<uint64_t> interval = find_previous_interval(position.interval, thread);
        if (!interval) return {StopCause::history_begin, thread};
        undo_log_.reset();
        // Other threads have run since this one's last instruction.
        if (find_previous_interval(position.interval + (is_current ? 0 : 1), std::nullopt) != interval)
            if (const std::optional<TrapHit> hit = find_last_hit(cursor_, traps, *interval + 1, position))
                return go_to_hit(*hit);
        seek_with_undo_log(find_last_position(cursor_, *interval));
    }
    return find_undone_access(get_process(), thread, values).value_or(completed);
}

TimelineStop DebugTimeline::continue_backward(const Traps& traps) {
    const GuestId thread = get_current_thread();
    while (undo_log_ && undo_log_->can_undo()) {
        if (const std::optional<TimelineStop> access = undo_step(traps)) return *access;
        if (traps.breakpoints.contains(GuestAddress{undo_log_->get_registers(thread).rip}))
            return {StopCause::breakpoint, thread};
    }
    if (const std::optional<TrapHit> hit = find_last_hit(cursor_, traps, 0, leave_undo_log()))
        return go_to_hit(*hit);
    cursor_.seek({});
    return {StopCause::history_begin, get_current_thread()};
}

TimelineStop DebugTimeline::go_to_hit(const TrapHit& hit) {
    Position position = hit.position;
    if (hit.watchpoint && !position.moves.empty()) {
        position = find_previous_position(cursor_, position);
    } else if (hit.watchpoint) {
        // The value changed outside user code, as a rule in this thread's syscall.
        const std::optional<uint64_t> interval =
            find_previous_interval(position.interval, hit.thread).or_else([&] {
                return find_previous_interval(position.interval, std::nullopt);
            });
        position = find_last_position(cursor_, interval.value_or(0));
    }
    seek_with_undo_log(position);
    return {.reason = hit.watchpoint ? StopCause::watchpoint : StopCause::breakpoint,
            .thread = get_current_thread(),
            .watchpoint = hit.watchpoint.value_or(Watchpoint{})};
}

}  // namespace reprise
