// One deviation from the default schedule. Each is located by its own thread's progress alone, so it stays
// valid when others are removed.
#pragma once

#include <compare>
#include <string>
#include <vector>

#include "detcore/abi/types.hpp"
#include "tracer/guest_address.hpp"
#include "tracer/stack_frame.hpp"

namespace reprise {

// A position in the interval of code after one of a thread's events. With `locks` and `steps` both 0 it is
// the interval's start; otherwise the last counted instruction is about to execute.
struct SwitchPoint {
    GuestId thread = GuestId::none;
    uint64_t event = 0;  // by the thread's own count
    uint32_t locks = 0;  // locked instructions since the event
    uint32_t steps = 0;  // instructions that use memory, from there on; see Switcher::step for those left out

    SwitchPoint get_interval_start() const { return {thread, event}; }
    auto operator<=>(const SwitchPoint&) const = default;
};

struct Switch {
    SwitchPoint at;
    uint32_t priority = 0;  // the thread's priority from here on; zero puts it below all others
    int64_t delay = 0;      // nanoseconds during which other threads' sleeps and timers also take precedence
    GuestId next = GuestId::none;  // runs before all others, even if it is delayed
    // If the next instruction updates memory without a lock, it loads before the switch and stores after it.
    bool splits_update = false;

    bool operator==(const Switch&) const = default;
};

// THREAD:EVENT[@LOCKS][+STEPS][,rank=N][,hold=MICROSECONDS][,next=THREAD][,split]
std::string to_text(const Switch& change);
Switch parse_switch(std::string_view text);

// A switch whose point the run reached.
struct AppliedSwitch {
    Switch change;
    uint64_t after_event = 0;  // by the run's count

    // Only with RunOptions::explains_switches.
    Stack stack;
    std::vector<SwitchPoint> overtakers;     // the points at which other threads resumed before this one did
    GuestAddress data = GuestAddress::null;  // what the next instruction accesses, at a lock or a step
    std::string data_symbol;                 // the variable there, if it has a symbol
};

// An access to memory that other threads may share. See Chaos::traces_accesses.
struct TracedAccess {
    SwitchPoint at;
    uint64_t after_event;  // by the run's count
    uint64_t signature;    // equal for the same instruction and callers in any thread
    uint64_t actor;        // its goroutine, or else its thread
    uint64_t address_space;
    GuestAddress address;
    GuestAddress held_mutex;  // the outermost, or null
    bool writes;
    bool is_unlocked_update;
};

}  // namespace reprise
