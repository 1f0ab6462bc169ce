// A stopped replay that knows its Position. It goes backwards from a checkpoint, or else by a new replay.
#pragma once

#include <map>

#include "replay/debug/debugged_replay.hpp"
#include "replay/debug/position.hpp"

namespace reprise {

// The user has interrupted a cursor's movement. The cursor is stopped at an arbitrary position.
struct DebugInterrupt {};

class ReplayCursor {
public:
    // `is_interrupted` is polled while a replay runs.
    ReplayCursor(const DebugOptions& options, std::function<bool()> is_interrupted)
        : options_(options), is_interrupted_(std::move(is_interrupted)) {}

    const StoppedProcess& get_process() const { return *replay_; }
    bool has_process() const { return replay_ && replay_->is_stopped(); }  // false only after an Error
    const DebugStop& get_stop() const { return stop_; }
    const std::vector<GuestId>& get_interval_threads() const { return history_.interval_threads; }

    // After an interrupt in the middle of an interval, only the last exact position is known.
    const Position& get_position() const { return position_; }
    bool is_exact() const { return is_exact_; }

    // The last interval at or before `interval` that has one.
    std::optional<uint64_t> find_checkpoint(uint64_t interval) const;
    void disable_checkpoints() { history_.allows_checkpoints = false; }

    // The rest may throw DebugInterrupt and CheckpointFailure.

    // Runs to the next stop. False at the end of the history.
    bool advance(const ResumeRequest& request);

    // Called at each stop, with whether that is the last. It returns false to stay there.
    using StopVisitor = std::function<bool(bool)>;

    // `traps` are set on the way. False if `visit` has ended the run.
    bool run_moves(std::span<const Move> moves, const Traps& traps = {}, const StopVisitor& visit = {});

    void seek(const Position& target);

    // Starts at the process's first instruction after `event`, or at the end of its history.
    void start_after_event(uint64_t event);

private:
    void start_replay();
    void update_position(const ResumeRequest& request);
    void advance_within_history(const ResumeRequest& request);
    bool run_move(const Move& move, const Traps& traps, const StopVisitor& visit);
    void seek_interval(uint64_t interval);
    void restore(const ResumeRequest& request, const Position& position);

    const DebugOptions& options_;
    std::function<bool()> is_interrupted_;
    SessionHistory history_;
    std::unique_ptr<DebuggedReplay> replay_;
    DebugStop stop_;
    Position position_;
    bool is_exact_ = true;
    bool is_recovering_ = false;  // returning to the end of the history

    std::optional<Position> bookmark_;  // see CheckpointAction
    bool saves_bookmark_ = false;       // at the next resumption

    // While the traps stay the same, each is counted from one origin, which keeps positions short.
    std::optional<Traps> counted_traps_;
    Position origin_;
    std::map<StopCondition, uint64_t> counts_;
};

// Has `request` stop at `condition` too. Throws an Error if that takes too many debug registers.
void add_condition(ResumeRequest& request, const StopCondition& condition);

}  // namespace reprise
