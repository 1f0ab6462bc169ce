// A point in a process's history, given as the way to reach it in any replay.
#pragma once

#include <algorithm>
#include <span>
#include <variant>

#include "detcore/api/debugger.hpp"

namespace reprise {

struct SingleStep {
    auto operator<=>(const SingleStep&) const = default;
};

struct NextInterval {
    auto operator<=>(const NextInterval&) const = default;
};

// Something that a replay can stop at and count. An address stands for an arrival there.
using StopCondition = std::variant<SingleStep, GuestAddress, Watchpoint, NextInterval>;

struct Move {
    StopCondition condition;
    uint64_t count;

    bool operator==(const Move&) const = default;
};

struct Position {
    uint64_t interval = 0;
    std::vector<Move> moves{};  // from the start of the interval

    void append(const Move& move) {
        if (move.count == 0) return;
        if (std::holds_alternative<NextInterval>(move.condition)) {
            *this = {interval + move.count};
        } else if (!moves.empty() && moves.back().condition == move.condition) {
            moves.back().count += move.count;
        } else {
            moves.push_back(move);
        }
    }

    Position operator+(std::span<const Move> further_moves) const {
        Position result = *this;
        for (const Move& move : further_moves) result.append(move);
        return result;
    }
    Position operator+(const Move& move) const { return *this + std::span(&move, 1); }

    // Nothing unless the way to `target` leads through this position, in the same interval.
    std::optional<std::vector<Move>> find_moves_to(const Position& target) const {
        if (interval != target.interval || moves.size() > target.moves.size()) return std::nullopt;
        if (moves.empty()) return target.moves;
        std::vector<Move> rest(target.moves.begin() + std::ssize(moves) - 1, target.moves.end());
        if (!std::equal(moves.begin(), moves.end() - 1, target.moves.begin()) ||
            rest.front().condition != moves.back().condition || rest.front().count < moves.back().count)
            return std::nullopt;
        if ((rest.front().count -= moves.back().count) == 0) rest.erase(rest.begin());
        return rest;
    }

    // Goes back by one occurrence of the last move's condition, and returns that.
    StopCondition retract() {
        const StopCondition condition = moves.back().condition;
        if (--moves.back().count == 0) moves.pop_back();
        return condition;
    }
};

// For a stop within an interval, of a replay that was resumed with `condition` in its request.
inline bool satisfies(const DebugStop& stop, const StopCondition& condition) {
    if (stop.kind != DebugStop::Kind::instruction) return false;
    if (const auto* watchpoint = std::get_if<Watchpoint>(&condition))
        return stop.watchpoints.contains(*watchpoint);
    if (stop.is_inside_instruction) return false;
    if (const auto* address = std::get_if<GuestAddress>(&condition)) return stop.next_instruction == *address;
    return std::holds_alternative<SingleStep>(condition);
}

}  // namespace reprise
