// The debugged process's history, with a debugger's ways of moving through it in both directions.
#pragma once

#include "replay/debug/hit_search.hpp"
#include "replay/debug/undo_log.hpp"

namespace reprise {

struct TimelineStop {
    enum class Reason : uint8_t { step, breakpoint, watchpoint, signal, history_begin, history_end };

    Reason reason = Reason::step;
    GuestId thread = GuestId::none;
    int signal = 0;
    Watchpoint watchpoint{};
};

class DebugTimeline {
public:
    // It stops at the program's first instruction, or at the first one after `event`.
    DebugTimeline(const DebugOptions& options, std::optional<uint64_t> event,
                  std::function<bool()> is_interrupted);

    const StoppedProcess& get_process() const { return undo_log_ ? *undo_log_ : cursor_.get_process(); }
    bool has_process() const { return cursor_.has_process(); }
    GuestId get_current_thread() const { return cursor_.get_stop().thread; }
    uint64_t get_event_count() const { return cursor_.get_stop().event_count; }

    // Each stops early at one of `traps`, and may throw DebugInterrupt. With a `stepping_thread` they stop
    // when it has run, or undone, one instruction.
    TimelineStop run_forward(const Traps& traps, std::optional<GuestId> stepping_thread);
    TimelineStop run_backward(const Traps& traps, std::optional<GuestId> stepping_thread);

private:
    std::optional<TimelineStop> find_trap(const Traps& traps) const;
    TimelineStop run_with_fallback(const std::function<TimelineStop()>& run);
    TimelineStop continue_forward(const Traps& traps, std::optional<GuestId> stepping_thread);
    TimelineStop report_history_end();
    TimelineStop step_backward(const Traps& traps, GuestId thread);
    TimelineStop continue_backward(const Traps& traps);
    std::optional<TimelineStop> undo_step(const Traps& traps);
    TimelineStop go_to_hit(const TrapHit& hit);
    std::optional<uint64_t> find_previous_interval(uint64_t interval, std::optional<GuestId> thread) const;
    void seek_with_undo_log(Position target);
    Position get_position() const { return undo_log_ ? undo_position_ : cursor_.get_position(); }
    Position leave_undo_log();

    const DebugOptions& options_;
    ReplayCursor cursor_;

    // With undone steps in the log, the cursor is ahead of the debugger, which is at `undo_position_`.
    std::optional<UndoLog> undo_log_;
    Position undo_position_;
};

}  // namespace reprise
