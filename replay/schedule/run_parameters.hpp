// The options that decide a run, as schedules and recordings keep them. None can hold a secret.
#pragma once

#include "detcore/abi/cpu_set.hpp"
#include "detcore/api/entropy_key.hpp"
#include "replay/log/format.hpp"

namespace reprise {

struct RunParameters {
    uint64_t rng_seed = 0;
    uint64_t sched_seed = 0;
    Chaos chaos;
    int64_t epoch_nanoseconds = 0;
    bool clamp_mtimes = false;
    Network network = Network::local;
    std::vector<AllowedHost> allowed_hosts;
    CpuAllocation cpus;
    Limits limits;
    ClockPace clock_pace;
    uint32_t guard_stop_limit = 0;
    bool has_entropy_key = false;
    Timing timing = Timing::virtual_time;
    CorrectionSet corrections;
};

auto fields(MaybeConst<Limits> auto& it) {
    return std::tie(it.mem_mb, it.nproc, it.nofile, it.fsize_mb, it.cpu);
}
auto fields(MaybeConst<CpuQuota> auto& it) { return std::tie(it.runtime, it.period); }
auto fields(MaybeConst<CpuAllocation> auto& it) { return std::tie(it.count, it.quota); }
auto fields(MaybeConst<AllowedHost> auto& it) {
    return std::tie(it.name, it.endpoint.host.high, it.endpoint.host.low, it.endpoint.port);
}
auto fields(MaybeConst<RunParameters> auto& it) {
    return std::tuple_cat(std::tie(it.rng_seed, it.sched_seed, it.chaos, it.epoch_nanoseconds,
                                   it.clamp_mtimes, it.network, it.limits),
                          add_field_since(2, it.allowed_hosts), add_field_since(2, it.cpus, {.count = 4}),
                          add_field_since(2, it.clock_pace, version_1_clock_pace),
                          add_field_since(2, it.guard_stop_limit), add_field_since(2, it.has_entropy_key),
                          add_field_since(2, it.timing), add_field_since(2, it.corrections.bits));
}

inline RunParameters get_run_parameters(const RunOptions& options) {
    return {options.rng_seed,
            options.sched_seed,
            options.chaos,
            options.epoch.time_since_epoch().count(),
            options.clamp_mtimes,
            options.network,
            options.allowed_hosts,
            options.cpus,
            options.session.limits,
            options.clock_pace,
            options.guard_stop_limit,
            options.entropy_key.has_value(),
            options.timing,
            options.corrections};
}

// Run parameters have no entropy key, so a run that had one gets a new one.
inline void apply_run_parameters(const RunParameters& parameters, RunOptions& options) {
    options.rng_seed = parameters.rng_seed;
    options.sched_seed = parameters.sched_seed;
    options.chaos = parameters.chaos;
    options.epoch = Epoch(std::chrono::nanoseconds(parameters.epoch_nanoseconds));
    options.is_epoch_explicit = true;
    options.clock_pace = parameters.clock_pace;
    options.guard_stop_limit = parameters.guard_stop_limit;
    options.entropy_key = parameters.has_entropy_key ? std::optional(generate_entropy_key()) : std::nullopt;
    options.timing = parameters.timing;
    options.corrections = parameters.corrections;
    options.clamp_mtimes = parameters.clamp_mtimes;
    options.network = parameters.network;
    options.allowed_hosts = parameters.allowed_hosts;
    if (parameters.cpus.count == 0 || parameters.cpus.count > max_cpu_count)
        fail("the stored CPU count, {}, is not between 1 and {}", parameters.cpus.count, max_cpu_count);
    options.cpus = parameters.cpus;
    options.session.limits = parameters.limits;
}

}  // namespace reprise
