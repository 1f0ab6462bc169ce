// A run's deviations from the default schedule. With the seeds and the inputs, they determine the run.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "detcore/abi/types.hpp"
#include "detcore/api/execution_point.hpp"

namespace reprise {

// A thread was preempted in user code, at a moment that the host's timing chose.
struct ForcedPreemption {
    GuestId thread;
    uint64_t after_event;  // by the thread's own count
    int64_t duration = 0;  // nanoseconds that the thread is known to have computed since

    // Without a point, another run preempts the thread at its next syscall, or after `duration`.
    std::optional<ExecutionPoint> point;

    // If not, the other threads get `duration` of virtual time, and timing stays virtual.
    bool starts_measured_timing = false;

    bool operator==(const ForcedPreemption&) const = default;
};

// External input delivered between two time slices.
struct ExternalEvent {
    enum class Kind : uint8_t {
        standard_input,  // `size` bytes for input `target`, of which 0 is stdin; no bytes at EOF
        signal,          // number `size`, for the process `target`
        reply,           // `size` bytes on external connection `target`; 0 at EOF
        connected,       // that connection was made, or failed with the errno `size`
        live_process,    // the guest probed host process `target`, which existed
        rename_error,    // overlayfs refused to rename a directory, after `size` events
        write_error,     // the peer of the inherited socket that is input `target` stopped reading
    };

    uint64_t time_slice;
    Kind kind;
    uint32_t target = 0;
    uint64_t size = 0;
    bool operator==(const ExternalEvent&) const = default;
};

struct Schedule {
    std::vector<ForcedPreemption> forced_preemptions;
    std::vector<ExternalEvent> external_events;
    std::vector<std::string> peers;  // by connection number; see Event::peer
    std::string timing_log;          // see detcore/sched/timing_stream.hpp
};

}  // namespace reprise
