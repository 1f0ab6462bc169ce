// Tries seeds in parallel, in forked workers, to rule out those that change nothing. Runs share the disk, so
// a worker gives up before its run changes a file; the caller makes all the runs that are not ruled out.
#pragma once

#include "replay/analyze/seed_planner.hpp"

namespace reprise {

struct ScreenedSeed {
    uint64_t seed;
    uint64_t switch_count;
    uint64_t thread_count;
};

class SeedScreener {
public:
    using IsUnremarkable = std::function<bool(const Trial&)>;

    SeedScreener(TrialRunner& trials, const SeedPlanner& planner, uint64_t job_count, uint64_t last_seed,
                 IsUnremarkable is_unremarkable);

    // Call for ascending seeds. Nothing if the caller has to run `seed`.
    std::optional<ScreenedSeed> try_rule_out(uint64_t seed);

private:
    void screen_batch(uint64_t first_seed, uint64_t seed_count);
    [[noreturn]] void run_worker(uint64_t first_seed, uint64_t seed_count, uint64_t worker_index,
                                 int output_fd);

    TrialRunner& trials_;
    const SeedPlanner& planner_;
    uint64_t job_count_;
    uint64_t last_seed_;
    IsUnremarkable is_unremarkable_;
    uint64_t requested_count_ = 0;
    uint64_t remaining_in_batch_ = 0;
    std::map<uint64_t, ScreenedSeed> ruled_out_;
};

}  // namespace reprise
