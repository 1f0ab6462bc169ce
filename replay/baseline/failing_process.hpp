// Finds the process that failed a run: a failure's status usually propagates up the process tree.
#pragma once

#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "replay/baseline/input_profile.hpp"

namespace reprise {

class FailingProcessFinder {
public:
    // Call it for each event, with the process of its thread.
    void add(const Event& event, GuestId process);

    // `run` must be complete.
    FailurePoint find(const RunSummary& run) const;

private:
    const ProcessSpan* find_failing_child(const RunSummary& run, const ProcessSpan& parent) const;
    uint64_t count_events_after(GuestId process, uint64_t event) const;
    bool has_failed_parent(const RunSummary& run, const ProcessSpan& child, const ProcessSpan& parent) const;

    // Consecutive events of one process.
    struct EventRange {
        uint64_t first;
        uint64_t last;
    };

    std::unordered_map<GuestId, std::vector<EventRange>> ranges_;
    GuestId last_active_process_ = GuestId::none;
};

// The process `id` and its descendants.
std::unordered_set<GuestId> get_process_subtree(const RunSummary& run, GuestId id);

}  // namespace reprise
