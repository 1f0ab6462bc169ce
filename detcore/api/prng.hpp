// A seeded integer PRNG, with the same output for every compiler and library.
#pragma once

#include <array>
#include <bit>

#include "detcore/abi/hash.hpp"

namespace reprise {

class Prng {
public:
    // Each `purpose` has a stream of its own.
    Prng(std::string_view purpose, uint64_t seed) : seed_(hash_text(seed, purpose)) {}

    uint64_t next_below(uint64_t bound) { return hash_words(seed_, counter_++) % bound; }
    bool one_in(uint64_t odds) { return next_below(odds) == 0; }

    // Each power-of-two range in [`min_value`, `max_value`) is equally likely.
    int64_t next_log_uniform(int64_t min_value, int64_t max_value) {
        const int range_count = std::bit_width(static_cast<uint64_t>((max_value - 1) / min_value));
        const int64_t floor = min_value << next_below(static_cast<uint64_t>(range_count));
        return floor +
               static_cast<int64_t>(next_below(static_cast<uint64_t>(std::min(floor, max_value - floor))));
    }

    template <typename T, size_t size>
    T choose(const std::array<T, size>& choices) {
        return choices[next_below(size)];
    }

private:
    uint64_t seed_;
    uint64_t counter_ = 0;
};

}  // namespace reprise
