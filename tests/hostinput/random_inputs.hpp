// Seeded host inputs whose paths hold every kind of byte.
#pragma once

#include <array>
#include <random>

#include "hostinput/input_set.hpp"

namespace reprise {

inline HostInput make_random_input(std::mt19937_64& random) {
    static constexpr std::array pieces{"a",    "b", "/c", "\"",   "\\",       "\n",
                                       "\x7f", "é", "😀", "\xff", "\xe2\x82", "\xed\xa0\x80"};
    HostInput input{"/x",
                    {random(), random(), random(), static_cast<int64_t>(random()),
                     static_cast<uint32_t>(random() % 1'000'000'000)}};
    for (uint64_t count = random() % 4; count > 0; --count) input.path += pieces.at(random() % pieces.size());
    if (random() % 2 == 0) input.content = sha256(std::to_string(random()));
    return input;
}

}  // namespace reprise
