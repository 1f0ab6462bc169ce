// Taint tracking for host mtimes that differ between two runs whose events still match.
// Data passed to a syscall is in an event's digest, so before the divergence an mtime can spread only through
// memory: to the threads and forks of the process that read it.
#pragma once

#include <unordered_map>
#include <vector>

#include "detcore/api/event.hpp"

namespace reprise {

// A pair of matching events that returned different mtimes.
struct MtimeRead {
    Event left;
    Event right;
};

class MtimeTracker {
public:
    // Call add() for each pair of matching events that is_relevant(). Their paths must outlive the tracker.
    static bool is_relevant(const Event& left, const Event& right);
    void add(GuestId process, const Event& left, const Event& right);

    // Returns the mtime reads that `processes` may hold in memory, most relevant first.
    std::vector<MtimeRead> get_reads(const std::vector<GuestId>& processes) const;

private:
    std::unordered_map<GuestId, std::vector<MtimeRead>> reads_by_process_;  // oldest first
};

}  // namespace reprise
