// Search algorithms that minimize predicate calls, since each call is a run.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace reprise {

// Returns an n in [low, high) with predicate(n) true and predicate(n + 1) false. The endpoints are not
// tested.
template <typename Predicate>
uint64_t bisect(uint64_t low, uint64_t high, Predicate predicate) {
    while (high - low > 1) {
        const uint64_t middle = low + (high - low) / 2;
        (predicate(middle) ? low : high) = middle;
    }
    return low;
}

// Like bisect over [0, limit]. Skips up to `gaps` probes for which `predicate` is false.
template <typename Predicate>
uint64_t exponential_search(uint64_t limit, int gaps, Predicate predicate) {
    uint64_t low = 0;
    uint64_t high = 0;
    for (uint64_t next = 1; next <= limit && gaps >= 0; next *= 2) {
        if (predicate(next)) {
            low = next;
            continue;
        }
        if (high <= low) high = next;
        gaps--;
    }
    return bisect(low, high > low ? high : limit + 1, predicate);
}

// Delta debugging: removes ever smaller chunks of `items` until none can go or `max_tries` is reached. Keeps
// at least one.
template <typename Item, typename Predicate>
void shrink(std::vector<Item>& items, size_t max_tries, Predicate predicate) {
    for (size_t chunk_size = items.size() / 2; chunk_size > 0 && items.size() > 1;) {
        const size_t size_before = items.size();
        // Start at the end: items after the failure are the most likely to be irrelevant.
        for (size_t end = items.size(); end > 0 && items.size() > chunk_size;
             end -= std::min(end, chunk_size)) {
            if (max_tries-- == 0) return;
            std::vector<Item> rest(items.data(), items.data() + end - std::min(end, chunk_size));
            rest.insert(rest.end(), items.data() + end, items.data() + items.size());
            if (predicate(rest)) items = std::move(rest);
        }
        if (chunk_size > 1 || items.size() == size_before)
            chunk_size = std::min(chunk_size, items.size()) / 2;
    }
}

}  // namespace reprise
