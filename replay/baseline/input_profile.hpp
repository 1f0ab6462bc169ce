// The inputs of one run as digests. Two profiles can be compared even if the runs' events cannot be aligned.
#pragma once

#include <compare>
#include <optional>
#include <string>
#include <vector>

#include "replay/explain/comparison.hpp"

namespace reprise {

// How near a run's last access to an input is to its failure. Nearer compares less.
struct Proximity {
    enum class Accessor : uint8_t { failing_process, ancestor_or_descendant, other_process, after_failure };

    Accessor accessor = Accessor::after_failure;
    uint64_t events_before_failure = 0;

    auto operator<=>(const Proximity&) const = default;
};

// One path as the run first observed it. A field is empty or zero if the run did not observe it.
struct PathInput {
    std::string path;  // as the guest gave it, absolute and lexically normalized
    bool exists = false;
    uint32_t mode = 0;
    uint64_t size = 0;
    std::optional<Sha256Digest> digest;
    uint64_t read_digest = 0;                       // of a read that returned the whole file
    std::optional<std::string> target;              // of a symlink
    std::optional<std::vector<std::string>> names;  // of a directory, sorted
    std::vector<std::string> rebound_names;         // entries that the guest added or removed, sorted
    bool is_program = false;                        // executed, or mapped as code
    bool is_installed_by_guest = false;             // a file of a package that the run itself wrote
    Proximity proximity;                            // not stored in a baseline
};

// The process that failed the run. For a run that passed, the command itself.
struct FailurePoint {
    std::vector<ProcessSpan>
        ancestry;        // that process, then its ancestors; empty if the command never started
    uint64_t event = 0;  // its last
};

struct InputProfile {
    RunSetup setup;
    ExitReason ending = ExitReason::finished;
    int status = 0;
    std::vector<PathInput> paths;  // sorted
    uint64_t stdin_size = 0;
    uint64_t stdin_digest = 0;       // 0 unless one read returned all of it
    std::vector<std::string> peers;  // on the host's network

    // In a baseline: the variables whose values differed from those of the baseline that it replaced.
    std::vector<std::string> per_job_variables;

    FailurePoint failure;  // not stored in a baseline

    bool has_passed() const { return ending == ExitReason::finished && status == 0; }
};

}  // namespace reprise
