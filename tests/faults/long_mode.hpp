// Each fault is tried in a quick form by `./dev test`, and in a long one by `./dev faults`.
#pragma once

#include <cstdlib>

namespace reprise {

inline bool is_long_mode() { return std::getenv("REPRISE_LONG_FAULTS") != nullptr; }

inline long select_by_mode(long quick_value, long long_value) {
    return is_long_mode() ? long_value : quick_value;
}

}  // namespace reprise
