// Compares two runs in lockstep up to the first differing event, and collects the evidence there.
#pragma once

#include <optional>
#include <vector>

#include "replay/explain/file_cause.hpp"
#include "replay/explain/run_history.hpp"

namespace reprise {

struct DivergenceEvidence {
    std::optional<Event> left;  // empty if that run had ended
    std::optional<Event> right;
    Divergence divergence;

    // Same syscall and arguments, different result. If false, the runs had already diverged in memory.
    bool same_request = false;
    bool after_forced_preemption = false;  // of an involved process
    std::optional<FileCandidate> file;
    std::vector<HostFileChange> mtimes;  // that the guest may have acted on, the likeliest first
};

// Empty if all events are the same. Reads both histories to their ends.
std::optional<DivergenceEvidence> find_divergence(RunHistory& left, RunHistory& right);

}  // namespace reprise
