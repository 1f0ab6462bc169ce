// Finds the last breakpoint or watchpoint hit before a position, without stopping at every earlier one.
#pragma once

#include "replay/debug/replay_cursor.hpp"

namespace reprise {

struct TrapHit {
    Position position;  // for a watchpoint, just after the access
    GuestId thread;
    std::optional<Watchpoint> watchpoint{};  // nothing for a breakpoint
};

// From the start of `first_interval` on. The access that led to `end` precedes it, but a breakpoint there
// does not. It leaves `cursor` anywhere.
std::optional<TrapHit> find_last_hit(ReplayCursor& cursor, const Traps& traps, uint64_t first_interval,
                                     const Position& end);

}  // namespace reprise
