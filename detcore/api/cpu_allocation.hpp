// The CPUs that the guest sees: their count, and the quota of its cgroup.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "detcore/api/cgroup.hpp"

namespace reprise {

// CPU time allowed in each period, in microseconds. Reprise reports it; only the host enforces it.
struct CpuQuota {
    uint64_t runtime = 0;
    uint64_t period = 0;

    bool operator==(const CpuQuota&) const = default;
};

struct CpuAllocation {
    uint32_t count = 4;
    std::optional<CpuQuota> quota;
};

// The calling thread's affinity and quota.
CpuAllocation query_host_cpus();

std::optional<CpuQuota> find_lowest_quota(const std::vector<Cgroup>& cgroups);

// As in cpu.max, without the newline.
std::string format_cpu_quota(const std::optional<CpuQuota>& quota);

}  // namespace reprise
