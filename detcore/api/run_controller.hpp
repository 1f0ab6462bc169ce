// Pauses a run between two events, to inspect the guest.
#pragma once

#include <optional>

#include "detcore/abi/types.hpp"
#include "tracer/guest_memory.hpp"
#include "tracer/tracee.hpp"

namespace reprise {

// The thread that made the last event, stopped in user code. Valid until on_pause returns.
struct PausedThread {
    uint64_t event_index;
    GuestId thread;
    GuestId process;
    const Registers& registers;
    GuestMemory& memory;
};

// Called on the tracer's thread. A pause does not change the run, and does not count towards its timeout.
class RunController {
public:
    virtual ~RunController() = default;

    // The run pauses when a thread is next in user code after the event with this index.
    virtual std::optional<uint64_t> get_pause_event() const = 0;

    // No guest runs until it returns. Throwing RunEnded ends the run.
    virtual void on_pause(const PausedThread& paused) = 0;
};

}  // namespace reprise
