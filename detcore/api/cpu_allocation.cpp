#include "detcore/api/cpu_allocation.hpp"

#include <fmt/core.h>
#include <sched.h>

#include <array>

#include "base/error.hpp"
#include "base/fields.hpp"
#include "detcore/abi/cpu_set.hpp"

namespace reprise {
namespace {

// No limit is spelled "max" in v2 and "-1" in v1.
std::optional<CpuQuota> read_cgroup_quota(const Cgroup& cgroup) {
    const std::string text =
        cgroup.is_v2 ? cgroup.read_value("cpu.max")
                     : cgroup.read_value("cpu.cfs_quota_us") + ' ' + cgroup.read_value("cpu.cfs_period_us");
    std::string_view rest = text;
    const auto runtime = parse_number<uint64_t>(take_until(rest, ' '));
    const auto period = parse_number<uint64_t>(rest);
    return runtime && period ? std::optional(CpuQuota{*runtime, *period}) : std::nullopt;
}

double get_cpu_share(const CpuQuota& quota) {
    return static_cast<double>(quota.runtime) / static_cast<double>(quota.period);
}

}  // namespace

std::optional<CpuQuota> find_lowest_quota(const std::vector<Cgroup>& cgroups) {
    std::optional<CpuQuota> lowest;
    for (const Cgroup& cgroup : cgroups) {
        const std::optional<CpuQuota> quota = read_cgroup_quota(cgroup);
        if (quota && (!lowest || get_cpu_share(*quota) < get_cpu_share(*lowest))) lowest = quota;
    }
    return lowest;
}

CpuAllocation query_host_cpus() {
    std::array<cpu_set_t, 8> allowed{};  // the kernel supports 8,192 CPUs
    if (::sched_getaffinity(0, sizeof allowed, allowed.data()) != 0)
        fail_errno("cannot read the CPU affinity");
    return {std::min(static_cast<uint32_t>(CPU_COUNT_S(sizeof allowed, allowed.data())), max_cpu_count),
            find_lowest_quota(list_own_cgroups("cpu"))};
}

std::string format_cpu_quota(const std::optional<CpuQuota>& quota) {
    return quota ? fmt::format("{} {}", quota->runtime, quota->period) : "max 100000";
}

}  // namespace reprise
