// The checkpoints of one replay: many near the debugger's position, and fewer with distance.
#pragma once

#include "detcore/debug/process_copy.hpp"

namespace reprise {

class CheckpointStore {
public:
    // It keeps `intervals` equal to those of its checkpoints, and erases the part of `log` before the first.
    CheckpointStore(IntervalLog& log, std::set<uint64_t>& intervals) : log_(log), intervals_(intervals) {}

    bool is_empty() const { return checkpoints_.empty(); }
    bool contains(uint64_t interval) const { return checkpoints_.contains(interval); }

    // The running time between checkpoints, which grows with their cost.
    std::chrono::nanoseconds get_period() const;

    // `copy` is at the start of `interval`, and took `cost` of the tracer's time. It may evict others.
    void add(uint64_t interval, std::unique_ptr<ProcessCopy> copy, std::chrono::nanoseconds cost);
    void clear();

    // The last at or before `interval`, which must exist.
    std::pair<uint64_t, ProcessCopy&> find(uint64_t interval) const;

private:
    std::optional<uint64_t> find_least_useful(uint64_t focus) const;
    void erase(uint64_t interval);

    IntervalLog& log_;
    std::set<uint64_t>& intervals_;
    std::map<uint64_t, std::unique_ptr<ProcessCopy>> checkpoints_;
    std::chrono::nanoseconds average_cost_{};
};

}  // namespace reprise
