// The run queue. FIFO, unless a seed shuffles it or context switches have assigned priorities.
#pragma once

#include <deque>
#include <map>
#include <ranges>
#include <unordered_map>

#include "detcore/api/prng.hpp"
#include "detcore/api/run_options.hpp"
#include "detcore/task/task.hpp"

namespace reprise {

class ReadyQueue {
public:
    ReadyQueue(const SharedState& shared, const RunOptions& options);

    void push(Thread& thread);
    void erase(Thread& thread);
    Thread& pop();
    auto get_threads() const { return ready_ | std::views::transform(&Entry::thread); }  // oldest first
    bool empty() const { return ready_.empty(); }  // ignores delayed threads

    // `thread` must be the current thread. apply_switch also enqueues it.
    void apply_switch(Thread& thread, const Switch& change);
    void demote_if_prioritized(const Thread& thread);

    VirtualTime get_next_release_time() const {
        return delayed_.empty() ? VirtualTime::never : delayed_.begin()->first;
    }
    // Nanoseconds for which some thread has been delayed without a break; zero if none is.
    int64_t get_delay_time() const { return delayed_.empty() ? 0 : shared_.now - delay_start_; }
    void release_next_delayed() { release(delayed_.begin()); }

private:
    using Priority = int64_t;
    using DelayedThreads = std::multimap<VirtualTime, Thread*>;
    struct Entry {
        Thread* thread;
        Priority priority;
        uint64_t enqueued_at;  // event index
    };

    void release(DelayedThreads::iterator delayed);
    void release(GuestId thread);

    const SharedState& shared_;
    std::deque<Entry> ready_;
    std::optional<Prng> shuffler_;
    std::unordered_map<GuestId, Priority> priorities_;
    Priority lowest_priority_ = 0;

    DelayedThreads delayed_;  // by release time
    int64_t delay_budget_;    // as of delay_start_
    VirtualTime delay_start_ = VirtualTime::start;
};

}  // namespace reprise
