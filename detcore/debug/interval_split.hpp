// Splits a long computation into intervals, so that it can have checkpoints.
//
// A copy of the process runs on briefly, to an execution point. The split is final once the process itself
// has certainly passed that point, without a trap or the end of its interval on the way.
#pragma once

#include "detcore/debug/process_copy.hpp"

namespace reprise {

struct IntervalSplit {
    ExecutionPoint point;
    std::unique_ptr<ProcessCopy> checkpoint;  // at `point`
    std::chrono::nanoseconds final_cpu_time;  // of the process
};

// `copy` has just been made of `thread`, which had written `written_pages` in its interval. The process runs
// up to `max_slowdown` times slower than the copy. Nothing if the copy leaves user code first.
std::optional<IntervalSplit> find_interval_split(const Thread& thread, std::unique_ptr<ProcessCopy> copy,
                                                 std::vector<uint64_t> written_pages, int max_slowdown);

}  // namespace reprise
