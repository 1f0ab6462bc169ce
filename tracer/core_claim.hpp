// The core that a tracer and its guests share: a stop that crosses cores costs several times as much.
#pragma once

#include <sched.h>

#include "base/unique_fd.hpp"

namespace reprise {

class CoreClaim {
public:
    // Prefers the core that it runs on, then any other that no Reprise has claimed.
    CoreClaim();

    // For a run that had to share: true if it has now found a core of its own, and should pin anew.
    bool try_claim_exclusive();

    // Zero is the calling thread. A host that forbids it only costs speed.
    void pin(pid_t task) const;
    void unpin(pid_t task) const { ::sched_setaffinity(task, sizeof allowed_, &allowed_); }

    int count_allowed_cores() const { return CPU_COUNT(&allowed_); }

private:
    bool try_claim(size_t core);

    cpu_set_t allowed_{};
    size_t core_;
    UniqueFd token_;
};

}  // namespace reprise
