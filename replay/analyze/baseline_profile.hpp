// What the baseline run shows about the command, and the start times and CPU speeds that seeds derive from
// it.
#pragma once

#include <set>

#include "detcore/api/run_options.hpp"

namespace reprise {

inline bool changes_file(const Event& event) {
    return event.result >= 0 && (event.rebound || event.use == PathUse::write ||
                                 event.use == PathUse::rebind || event.use == PathUse::change_metadata);
}

struct BaselineProfile {
    std::vector<Computation> computations;  // as measured, in the order of the run
    int64_t elapsed = 0;                    // nanoseconds of virtual time
    std::set<std::string> time_zones;       // whose files the guest opened; empty for the host's own
    std::set<std::string> changed_paths;    // outside TMPDIR
    bool reads_standard_input = false;
    uint64_t thread_count = 0;
};

class BaselineProfiler : public RunObserver {
public:
    Subscriptions get_subscriptions() const override { return {.events = true}; }
    void on_event(const Event& event) override;

    // `result` must be that of a run with RunOptions::samples_cpu_time.
    BaselineProfile finish(const RunResult& result) &&;

private:
    BaselineProfile profile_;
};

// A start time shortly before a boundary of the calendar, or near a daylight-saving change of a zone that the
// guest uses. Nothing if `seed` is left to Chaos::clock.
std::optional<Epoch> choose_calendar_start(const RunOptions& options, const BaselineProfile& profile,
                                           uint64_t seed);

// How many times as long computation takes: between 1 / `max_slowdown` and `max_slowdown`.
double choose_slowdown(uint64_t seed, double max_slowdown);

// A single sample says only that its time was spent since the thread's previous one, so each seed
// spreads it over other events of that range.
std::vector<Computation> draw_computations(const BaselineProfile& profile, uint64_t seed);

std::vector<Computation> scale_computations(std::vector<Computation> computations, double slowdown);
int64_t sum_durations(const std::vector<Computation>& computations);

}  // namespace reprise
