#include "replay/debug/replay_cursor.hpp"

#include "base/error.hpp"

namespace reprise {

void add_condition(ResumeRequest& request, const StopCondition& condition) {
    if (const auto* address = std::get_if<GuestAddress>(&condition)) {
        request.traps.breakpoints.insert(*address);
    } else if (const auto* watchpoint = std::get_if<Watchpoint>(&condition)) {
        request.traps.watchpoints.insert(*watchpoint);
    } else if (std::holds_alternative<SingleStep>(condition)) {
        request.is_single_step = true;
    }
    if (request.traps.watchpoints.size() > max_watchpoints)
        fail("going back from here needs one of the {} hardware watchpoints; delete one", max_watchpoints);
}

void ReplayCursor::start_replay() {
    replay_.reset();
    bookmark_.reset();
    saves_bookmark_ = false;
    replay_ = std::make_unique<DebuggedReplay>(options_, history_);
    const std::optional<DebugStop> stop = replay_->wait_for_stop([] { return false; });
    if (!stop) fail("process {} ran no instruction in the recording", value(options_.target.process));
    stop_ = *stop;
    position_ = {};
    is_exact_ = true;
    counted_traps_.reset();
}

void ReplayCursor::start_after_event(uint64_t event) {
    start_replay();
    while (stop_.event_count < event && advance({.stop_event = event})) continue;
}

void ReplayCursor::update_position(const ResumeRequest& request) {
    const bool is_new_interval = stop_.interval != position_.interval;
    if (is_new_interval) {
        position_ = {stop_.interval};
        is_exact_ = true;
        counted_traps_.reset();
    }
    is_exact_ &= stop_.kind != DebugStop::Kind::interrupt;
    if (!is_exact_ || stop_.kind != DebugStop::Kind::instruction) return;
    if (request.is_single_step && !is_new_interval && !stop_.is_inside_instruction) {
        position_.append({SingleStep{}, 1});
        counted_traps_.reset();
        return;
    }
    if (request.counter && stop_.arrival_count == request.counter->limit) {
        position_.append({request.counter->address, stop_.arrival_count});
        counted_traps_.reset();
        return;
    }
    if (std::exchange(counted_traps_, request.traps) != request.traps) {
        origin_ = position_;
        counts_.clear();
    }
    std::vector<StopCondition> conditions(std::from_range, stop_.watchpoints);
    if (request.traps.breakpoints.contains(stop_.next_instruction) && !stop_.is_inside_instruction)
        conditions.emplace_back(stop_.next_instruction);
    for (const StopCondition& condition : conditions) counts_[condition]++;
    position_ = origin_;
    position_.append({conditions.at(0), counts_[conditions.at(0)]});
}

bool ReplayCursor::advance(const ResumeRequest& request) {
    if (stop_.kind == DebugStop::Kind::exit) return false;
    const auto is_interrupted = [this] { return !is_recovering_ && is_interrupted_(); };
    if (is_interrupted()) throw DebugInterrupt{};
    ResumeRequest sent_request = request;
    if (std::exchange(saves_bookmark_, false)) {
        sent_request.checkpoint_action = CheckpointAction::save_bookmark;
        bookmark_ = position_;
    }
    replay_->resume(std::move(sent_request));
    std::optional<DebugStop> stop;
    try {
        stop = replay_->wait_for_stop(is_interrupted);
    } catch (const Error& error) {
        options_.print_message(error.what());
    }
    if (stop) {
        stop_ = std::move(*stop);
        update_position(request);
        if (stop_.kind == DebugStop::Kind::interrupt) throw DebugInterrupt{};
        return true;
    }
    // The process is gone without an exit: it has executed another program, or the recording ends.
    const uint64_t last_interval = history_.interval_threads.size() - 1;
    if (std::exchange(is_recovering_, true)) fail("replays of this recording do not repeat each other");
    seek(position_.interval == last_interval ? Position(position_) : Position{last_interval});
    is_recovering_ = false;
    return false;
}

void ReplayCursor::advance_within_history(const ResumeRequest& request) {
    if (!advance(request)) fail("the replay ended before a position that an earlier one had reached");
}

std::optional<uint64_t> ReplayCursor::find_checkpoint(uint64_t interval) const {
    if (!has_process()) return std::nullopt;
    const std::set<uint64_t>& checkpoints = replay_->get_checkpoints();
    const auto next = checkpoints.upper_bound(interval);
    return next != checkpoints.begin() ? std::optional(*std::prev(next)) : std::nullopt;
}

bool ReplayCursor::run_move(const Move& move, const Traps& traps, const StopVisitor& visit) {
    const Position target = position_ + move;
    const bool changes_interval = target.interval != position_.interval;
    ResumeRequest request{.traps = traps, .stop_interval = target.interval + (changes_interval ? 0 : 1)};
    // A counter costs about as much as this many stops.
    constexpr uint64_t min_counted_arrivals = 4;
    if (const auto* address = std::get_if<GuestAddress>(&move.condition);
        address && move.count >= min_counted_arrivals) {
        request.counter = {*address};
    } else {
        add_condition(request, move.condition);
    }
    for (uint64_t remaining = move.count; remaining > 0;) {
        if (request.counter) request.counter->limit = remaining;
        advance_within_history(request);
        if (changes_interval) {
            remaining = target.interval - stop_.interval;
        } else if (stop_.interval != target.interval) {
            fail("the replay missed a position that an earlier one had reached");
        } else {
            remaining -= request.counter ? stop_.arrival_count : uint64_t{satisfies(stop_, move.condition)};
        }
        if (remaining == 0) {
            position_ = target;
            counted_traps_.reset();
        }
        if (visit && !visit(remaining == 0)) return false;
    }
    return true;
}

bool ReplayCursor::run_moves(std::span<const Move> moves, const Traps& traps, const StopVisitor& visit) {
    return std::ranges::all_of(moves, [&](const Move& move) {
        return run_move(move, traps,
                        [&](bool is_last) { return !visit || visit(is_last && &move == &moves.back()); });
    });
}

// It is not interrupted, since the position is unknown meanwhile.
void ReplayCursor::restore(const ResumeRequest& request, const Position& position) {
    saves_bookmark_ = false;
    replay_->resume(request);
    stop_ = replay_->wait_for_stop([] { return false; }).value();
    position_ = position;
    is_exact_ = true;
    counted_traps_.reset();
}

void ReplayCursor::seek_interval(uint64_t interval) {
    const std::optional<uint64_t> checkpoint = find_checkpoint(interval);
    const bool is_on_the_way =
        has_process() && stop_.interval < interval && stop_.interval >= checkpoint.value_or(0);
    if (!is_on_the_way && checkpoint) {
        restore({.checkpoint_action = CheckpointAction::restore, .stop_interval = *checkpoint},
                {*checkpoint});
    } else if (!is_on_the_way) {
        start_replay();
    }
    if (stop_.interval < interval) run_move({NextInterval{}, interval - stop_.interval}, {}, {});
}

void ReplayCursor::seek(const Position& target) {
    const auto leads_to_target = [&](const Position& start) {
        return start.find_moves_to(target).has_value();
    };
    const bool is_on_the_way = has_process() && is_exact_ && leads_to_target(position_);
    if (bookmark_ && find_checkpoint(target.interval) && leads_to_target(*bookmark_) &&
        !(is_on_the_way && bookmark_->find_moves_to(position_))) {
        restore({.checkpoint_action = CheckpointAction::restore_bookmark}, *bookmark_);
    } else if (!is_on_the_way) {
        seek_interval(target.interval);
    }
    const std::vector<Move> moves = position_.find_moves_to(target).value();
    for (Move move : moves) {
        // The next target is likely to be a few passes earlier in the same loop.
        constexpr uint64_t bookmark_distance = 512;
        if (stop_.is_reexecuted && move.count > 4 * bookmark_distance &&
            std::holds_alternative<GuestAddress>(move.condition)) {
            run_move({move.condition, move.count - bookmark_distance}, {}, {});
            saves_bookmark_ = true;
            move.count = bookmark_distance;
        }
        run_move(move, {}, {});
    }
}

}  // namespace reprise
