// The options that say which factors a run varies, and by which seeds.
#pragma once

#include <map>

#include "cli/arguments/command_line.hpp"
#include "detcore/api/factor.hpp"

namespace reprise {

struct ChaosFlags {
    std::optional<uint64_t> seed;
    bool chaos = false;
    bool varies_all = false;  // the optional factors too
    std::optional<uint64_t> rng_seed;
    std::optional<uint64_t> sched_seed;
    std::map<Factor, std::optional<uint64_t>> varied;
    int64_t max_delay = Chaos::default_max_delay;
    std::optional<int64_t> max_clock_shift;
    std::vector<Switch> switches;
    std::vector<Computation> computations;
    std::vector<std::string> tests;
};

void add_chaos_flags(CommandLine& command_line, ChaosFlags& flags);

bool has_entropy_seed(const ChaosFlags& flags);

// Sets the seeds and the chaos of `options`.
void apply_chaos_flags(const ChaosFlags& flags, RunOptions& options);

}  // namespace reprise
