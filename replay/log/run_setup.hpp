// How a run was started: the head of its log, and what can differ between two invocations.
#pragma once

#include <string>
#include <vector>

#include "base/sha256.hpp"
#include "detcore/api/run_options.hpp"

namespace reprise {

struct Variable {
    std::string name;
    Sha256Digest digest;  // of NAME=VALUE
};

// A limit or an option that is not at its default.
struct Setting {
    std::string name;
    std::string value;
};

struct RunSetup {
    std::vector<std::string> command;
    std::string directory;
    std::vector<Variable> variables;
    uint64_t rng_seed = 0;
    uint64_t sched_seed = 0;
    int64_t epoch_nanoseconds = 0;
    std::vector<Setting> settings;
    std::vector<std::string> cpu_features;  // as /proc/cpuinfo names them
    ClockPace clock_pace;
    std::string kernel_release;  // empty in format version 1, as is cpu_model
    std::string cpu_model;
};

RunSetup make_run_setup(const RunOptions& options);

// The argument of --timing.
std::string_view to_string(Timing timing);
Timing get_timing(const RunSetup& setup);

// Whether a random key replaced RunSetup::rng_seed.
bool has_fresh_entropy(const RunSetup& setup);

// RFC 3339, in UTC, with a fraction only if there is one.
std::string format_timestamp(int64_t seconds, uint32_t nanoseconds);
std::string format_epoch(const RunSetup& setup);

}  // namespace reprise
