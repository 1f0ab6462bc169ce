// Finds the position one instruction before another, without a counter of instructions.
#pragma once

#include "replay/debug/replay_cursor.hpp"

namespace reprise {

// These leave `cursor` anywhere.

// The moves from `start` to the instruction with which `goal` first occurs.
std::vector<Move> find_moves_before(ReplayCursor& cursor, const Position& start, const StopCondition& goal);

// `position` must not be the start of its interval.
Position find_previous_position(ReplayCursor& cursor, Position position);
Position find_last_position(ReplayCursor& cursor, uint64_t interval);

}  // namespace reprise
