// Tells a thread that spins from one that computes, by stepping it until its state repeats.
#pragma once

#include "tracer/guest_memory.hpp"
#include "tracer/stub_segment.hpp"
#include "tracer/tracee.hpp"

namespace reprise {

struct ProbeResult {
    size_t cycle_length = 0;   // instructions per iteration; zero if no spin was detected
    std::optional<Stop> stop;  // it stopped for another reason, which the caller must handle
};

// Single-steps a stopped thread at most `max_steps` times to find an iteration that leaves registers and
// memory unchanged. A spinning thread is left at a canonical point of its cycle.
ProbeResult probe_for_spin(Tracee& tracee, GuestMemory& memory, const StubSegment& stub, size_t max_steps);

}  // namespace reprise
