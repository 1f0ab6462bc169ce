// What a run varies on purpose, beside its entropy. See docs/analyze.md.
#pragma once

#include <optional>
#include <vector>

#include "detcore/api/thread_switch.hpp"

namespace reprise {

// A thread computes for `duration` nanoseconds of virtual time after its event number `event`.
struct Computation {
    GuestId thread = GuestId::none;
    uint64_t event = 0;
    int64_t duration = 0;

    bool operator==(const Computation&) const = default;
};

// THREAD:EVENT=MICROSECONDS, separated by commas.
std::string to_text(const std::vector<Computation>& computations);
std::vector<Computation> parse_computations(std::string_view text);

struct Chaos {
    static constexpr int64_t default_max_delay = second;

    bool schedule = false;  // the run's `sched_seed` chooses switches

    // The seed of each, if it varies.
    std::optional<uint64_t> clock;
    std::optional<uint64_t> directory_order;
    std::optional<uint64_t> addresses;
    std::optional<uint64_t> io_chunking;

    bool draws_ports = true;            // from the run's `rng_seed`, unless that is zero
    int64_t file_time_granularity = 0;  // nanoseconds; zero is exact
    std::vector<Computation> computations;

    // From this event on, entropy, listings, addresses, transfer sizes and file times are those of a run that
    // varies nothing. Zero is never.
    uint64_t first_unvaried_event = 0;
    std::optional<uint32_t> unvaried_cpu_count;  // replaces the run's count from that event on

    int64_t max_delay = default_max_delay;   // nanoseconds, summed over all delays that the seed chooses
    std::vector<Switch> switches;            // applied instead of those that the seed chooses
    std::optional<int64_t> max_clock_shift;  // nanoseconds by which `clock` may move the start

    // A random schedule counts setting lock traps in this much code as one lock against its budget.
    uint64_t code_bytes_per_lock = 128 << 10;
    bool traces_accesses = false;  // fills RunResult::accesses, and switches no thread; never stored

    bool makes_switches() const {
        return schedule || !switches.empty() || !computations.empty() || traces_accesses;
    }
    bool operator==(const Chaos&) const = default;
};

// Where the clock starts, in nanoseconds since 1970: at `epoch`, or up to a month later if it varies.
int64_t choose_start_time(int64_t epoch, std::optional<uint64_t> seed);

}  // namespace reprise
