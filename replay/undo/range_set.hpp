// A set of byte offsets, kept as ranges that neither overlap nor touch.
#pragma once

#include <algorithm>
#include <map>
#include <vector>

#include "detcore/api/run_observer.hpp"

namespace reprise {

inline ByteRange get_write_range(const PendingChange& write) {
    return {write.offset, write.offset + std::min(write.size, PendingChange::to_end - write.offset)};
}

// The whole blocks that `range` touches.
inline ByteRange align_range(ByteRange range, uint64_t block) {
    const uint64_t padding = (block - range.end % block) % block;
    return {range.begin - range.begin % block, range.end + std::min(padding, UINT64_MAX - range.end)};
}

class RangeSet {
public:
    // The parts of `range` that are not in the set.
    std::vector<ByteRange> find_gaps(ByteRange range) const {
        std::vector<ByteRange> found;
        for (auto next = find_first_touching(range); next != ends_.end() && next->first < range.end; ++next) {
            if (next->first > range.begin) found.push_back({range.begin, next->first});
            range.begin = std::max(range.begin, next->second);
        }
        if (range.begin < range.end) found.push_back(range);
        return found;
    }

    // Returns the range of the set that now holds it.
    ByteRange add(ByteRange range) {
        for (auto next = find_first_touching(range); next != ends_.end() && next->first <= range.end;) {
            range = {std::min(range.begin, next->first), std::max(range.end, next->second)};
            next = ends_.erase(next);
        }
        if (range.begin < range.end) ends_.emplace(range.begin, range.end);
        return range;
    }

    using Ends = std::map<uint64_t, uint64_t>;  // by beginning
    const Ends& get_ranges() const { return ends_; }

private:
    Ends::const_iterator find_first_touching(ByteRange range) const {
        auto next = ends_.upper_bound(range.begin);
        if (next != ends_.begin() && std::prev(next)->second >= range.begin) --next;
        return next;
    }

    Ends ends_;
};

}  // namespace reprise
