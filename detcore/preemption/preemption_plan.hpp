// Brings threads to the execution points of the schedule that a run follows.
#pragma once

#include "detcore/api/run_options.hpp"
#include "detcore/preemption/point_search.hpp"
#include "tracer/code/patcher.hpp"

namespace reprise {

class PreemptionPlan {
public:
    PreemptionPlan(const RunOptions& options, const Patcher& patcher);

    // For a stopped or parked thread that is about to be resumed. Begins a search if its next point comes
    // before its next event and `is_entering_user_code`, and has the stub report when one does.
    void arm(Thread& thread, bool is_entering_user_code);

    PointSearch::Progress handle_fault(Thread& thread, const siginfo_t& fault);

    // Null unless a point follows the thread's last event.
    const ForcedPreemption* find_due(const Thread& thread) const;

    bool is_searching(const Thread& thread) const { return searches_.contains(thread.id); }

    // Null unless is_searching().
    PointSearch* find_search(const Thread& thread);

    // For a stopped thread. False if that has to wait.
    bool try_end_search(Thread& thread);

    // The index of the first preemption whose point had a near miss and has not been found.
    std::optional<size_t> find_first_miss() const;

    // Whether a thread has computed for far longer since such a near miss than it did before its preemption.
    bool has_overrun_point() const;

    // For a run that no longer follows the schedule.
    void clear() { planned_.clear(); }

private:
    struct Search {
        uint64_t address_space_id;
        const ForcedPreemption* preemption;
        PointSearch search;
    };

    struct NearMiss {
        pid_t process;
        std::chrono::nanoseconds cpu_time;  // at the first one
    };

    const Patcher& patcher_;
    std::span<const ForcedPreemption> preemptions_;
    std::map<const ForcedPreemption*, NearMiss> near_misses_;
    std::map<std::pair<GuestId, uint64_t>, const ForcedPreemption*> planned_;
    std::map<GuestId, Search> searches_;
};

}  // namespace reprise
