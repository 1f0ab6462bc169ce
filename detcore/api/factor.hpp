// The things that a correct program must not depend on.
#pragma once

#include <array>

#include "detcore/api/run_options.hpp"

namespace reprise {

// In attribution order: varying a later factor often changes an earlier one too, or has the same effect.
enum class Factor : uint8_t {
    test_order,
    timezone,
    locale,
    directory_order,
    clock,
    entropy,
    addresses,
    file_time_granularity,
    io_chunking,
    cpu_count,
    cpu_speed,
    schedule,
};

inline constexpr auto factor_names = std::to_array<std::string_view>(
    {"test_order", "timezone", "locale", "directory_order", "clock", "entropy", "addresses",
     "file_time_granularity", "io_chunking", "cpu_count", "cpu_speed", "schedule"});

inline constexpr auto all_factors = [] {
    std::array<Factor, factor_names.size()> factors{};
    for (size_t index = 0; index < factors.size(); index++) factors.at(index) = static_cast<Factor>(index);
    return factors;
}();

constexpr std::string_view get_factor_name(Factor factor) {
    return factor_names.at(static_cast<size_t>(factor));
}

// The optional factors change the environment, which is the user's to choose.
constexpr bool is_default_factor(Factor factor) { return factor >= Factor::directory_order; }

// What the clock shows as the run begins, in nanoseconds since 1970.
inline int64_t get_clock_start(const RunOptions& options) {
    const int64_t epoch = options.epoch.time_since_epoch().count();
    const int64_t shift = choose_start_time(epoch, options.chaos.clock) - epoch;
    // With a bound of whole seconds, the remainder keeps the distance to the next second's boundary.
    return epoch + shift % std::max(options.chaos.max_clock_shift.value_or(INT64_MAX), int64_t{1});
}

}  // namespace reprise
