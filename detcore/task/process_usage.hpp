// The CPU time and resident memory of a guest process, as the host measures them under real timing.
#pragma once

#include "detcore/abi/resource_usage.hpp"
#include "detcore/task/task.hpp"

namespace reprise {

// In KiB, without the pages of the stub's segment.
struct ResidentSizes {
    int64_t peak = 0, anonymous = 0, file = 0, shared = 0, swapped = 0;

    int64_t get_total() const { return anonymous + file + shared; }
};

// Of the process of `thread`. Requires real timing.
ResidentSizes measure_resident_sizes(Thread& thread);

// These bring ProcessState::usage up to date in either timing mode.
void measure_peak_memory(Thread& thread);
void measure_cpu_usage(SharedState& shared, Process& process);

}  // namespace reprise
