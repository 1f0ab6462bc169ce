// How fast the virtual clock advances while a thread does nothing but read it.
#pragma once

#include <algorithm>
#include <cstdint>

namespace reprise {

// A loop that timestamps its work is indistinguishable from one that spins until a deadline. So a read costs
// little more than it does natively, which keeps timeouts from expiring, and the cost grows, which ends a
// long spin. Logs, schedules and recordings store these values.
struct ClockPace {
    uint32_t increment_nanoseconds = 250;
    uint32_t reads_per_increment = 1U << 20;
    uint32_t max_increments = 1000;
    uint32_t measured_event_nanoseconds = 47;  // the cost of any event under measured timing
    uint32_t jitter_nanoseconds = 125;

    // Added to the cost of a thread's event `event_index` if that is a clock read; zero on average. Runtimes
    // such as .NET repeat a measurement until two readings are more than a microsecond apart.
    constexpr int64_t get_jitter(uint64_t event_index) const {
        constexpr uint64_t golden_ratio = 0x9e37'79b9'7f4a'7c15;
        return int64_t{jitter_nanoseconds} * ((event_index * golden_ratio) >> 61 == 7 ? 7 : -1);
    }

    // In nanoseconds, for the last of `read_count` consecutive reads.
    constexpr int64_t get_read_cost(uint32_t read_count) const {
        const uint32_t increments = std::min(read_count / std::max(reads_per_increment, 1U), max_increments);
        return static_cast<uint32_t>(increment_nanoseconds * (1 + increments));
    }
};

// The pace of every file with format version 1.
constexpr ClockPace version_1_clock_pace{
    .increment_nanoseconds = 1000, .reads_per_increment = 64, .max_increments = 250, .jitter_nanoseconds = 0};

}  // namespace reprise
