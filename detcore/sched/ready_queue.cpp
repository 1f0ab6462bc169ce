#include "detcore/sched/ready_queue.hpp"

#include <algorithm>

namespace reprise {
namespace {

// A thread with no assigned priority runs first, so that a new thread gets one.
constexpr int64_t default_priority = int64_t{UINT32_MAX} + 1;

// After this many events of other threads, a thread runs regardless of priority.
constexpr uint64_t max_starvation_events = 4000;

}  // namespace

ReadyQueue::ReadyQueue(const SharedState& shared, const RunOptions& options)
    // The 10% margin leaves time for the work that a guest timeout of max_delay must also cover.
    : shared_(shared), delay_budget_(options.chaos.max_delay / 10 * 9) {
    if (options.sched_seed != 0 && !options.chaos.schedule) shuffler_.emplace("shuffle", options.sched_seed);
}

void ReadyQueue::push(Thread& thread) {
    const auto priority = priorities_.find(thread.id);
    ready_.push_back(
        {&thread, priority != priorities_.end() ? priority->second : default_priority, shared_.event_count});
}

void ReadyQueue::erase(Thread& thread) {
    release(thread.id);
    std::erase_if(ready_, [&](const Entry& entry) { return entry.thread == &thread; });
}

Thread& ReadyQueue::pop() {
    auto next = ready_.begin();
    if (priorities_.empty()) {
        if (shuffler_) next += static_cast<ptrdiff_t>(shuffler_->next_below(ready_.size()));
    } else if (shared_.event_count - next->enqueued_at < max_starvation_events) {
        next = std::ranges::max_element(ready_, {}, &Entry::priority);
    }
    Thread& thread = *next->thread;
    ready_.erase(next);
    return thread;
}

void ReadyQueue::apply_switch(Thread& thread, const Switch& change) {
    if (change.next != GuestId::none) {
        release(change.next);
        priorities_[change.next] = default_priority + 1;
        for (Entry& entry : ready_)
            if (entry.thread->id == change.next) entry.priority = default_priority + 1;
    }
    priorities_[thread.id] = change.priority != 0 ? change.priority : --lowest_priority_;
    if (delayed_.empty()) delay_start_ = shared_.now;
    const int64_t delay = std::min(change.delay, delay_budget_ - (shared_.now - delay_start_));
    if (delay <= 0) return push(thread);
    delayed_.emplace(shared_.now + delay, &thread);
}

// Otherwise a thread that spins or yields would starve the one that it waits for.
void ReadyQueue::demote_if_prioritized(const Thread& thread) {
    if (!priorities_.empty()) priorities_[thread.id] = --lowest_priority_;
}

void ReadyQueue::release(DelayedThreads::iterator delayed) {
    push(*delayed->second);
    delayed_.erase(delayed);
    if (delayed_.empty()) delay_budget_ -= shared_.now - delay_start_;
}

void ReadyQueue::release(GuestId thread) {
    const auto delayed =
        std::ranges::find_if(delayed_, [&](const auto& each) { return each.second->id == thread; });
    if (delayed != delayed_.end()) release(delayed);
}

}  // namespace reprise
