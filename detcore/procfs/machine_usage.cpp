#include "detcore/procfs/machine_usage.hpp"

#include <sys/sysinfo.h>

#include "base/fields.hpp"
#include "base/files.hpp"
#include "detcore/abi/resource_usage.hpp"
#include "detcore/api/cgroup.hpp"

namespace reprise::procfs {
namespace {

constexpr int64_t total_kib = memory_size >> 10;
constexpr int64_t half_kib = total_kib / 2;
constexpr std::pair<std::string_view, int64_t> virtual_meminfo[] = {{"MemTotal:", total_kib},
                                                                    {"MemFree:", half_kib},
                                                                    {"MemAvailable:", half_kib},
                                                                    {"Buffers:", 0},
                                                                    {"Cached:", 0},
                                                                    {"SwapCached:", 0},
                                                                    {"Active:", half_kib},
                                                                    {"Inactive:", 0},
                                                                    {"Active(anon):", half_kib},
                                                                    {"Inactive(anon):", 0},
                                                                    {"Active(file):", 0},
                                                                    {"Inactive(file):", 0},
                                                                    {"SwapTotal:", 0},
                                                                    {"SwapFree:", 0},
                                                                    {"Dirty:", 0},
                                                                    {"Writeback:", 0},
                                                                    {"AnonPages:", half_kib},
                                                                    {"Mapped:", 0},
                                                                    {"Shmem:", 0},
                                                                    {"Slab:", 0},
                                                                    {"SReclaimable:", 0},
                                                                    {"SUnreclaim:", 0},
                                                                    {"CommitLimit:", total_kib},
                                                                    {"Committed_AS:", half_kib}};

std::string read_host_meminfo(const LookupContext& context) {
    return context.is_real_timing() ? try_read_file("/proc/meminfo").value_or("") : "";
}

int64_t select_meminfo_kib(const LookupContext& context, std::string_view host_meminfo,
                           std::string_view label) {
    if (context.is_real_timing())
        return measure(context.sources->shared, [&] { return find_labeled_number(host_meminfo, label); });
    return std::ranges::find(virtual_meminfo, label, [](const auto& line) { return line.first; })->second;
}

struct CgroupMemory {
    int64_t limit = 0;  // zero is none
    int64_t usage = 0;
};

// Of the cgroup with the lowest limit, or else of the caller's own.
CgroupMemory read_cgroup_memory() {
    constexpr int64_t v1_no_limit = INT64_MAX & -int64_t{page_size};
    CgroupMemory memory;
    for (const Cgroup& cgroup : list_own_cgroups("memory")) {
        const auto read_number = [&cgroup](std::string_view v2_name, std::string_view v1_name) {
            return parse_number<int64_t>(cgroup.read_value(cgroup.is_v2 ? v2_name : v1_name)).value_or(0);
        };
        const int64_t limit = read_number("memory.max", "memory.limit_in_bytes") % v1_no_limit;
        if (memory.usage == 0 || (limit != 0 && (memory.limit == 0 || limit < memory.limit)))
            memory = {limit, read_number("memory.current", "memory.usage_in_bytes")};
    }
    return memory;
}

// The sum of the first line of /proc/stat up to the steal time, without idle and iowait, for each CPU.
double read_host_busy_ticks_per_cpu() {
    const std::string text = try_read_file("/proc/stat").value_or("");
    std::string_view line = find_labeled_value(text, "cpu  ");
    int64_t ticks = 0;
    for (const bool is_busy : {true, true, true, false, false, true, true, true})
        if (const auto field = parse_number<int64_t>(take_until(line, ' ')); field && is_busy)
            ticks += *field;
    return static_cast<double>(ticks) / ::get_nprocs();
}

}  // namespace

int64_t get_meminfo_kib(const LookupContext& context, std::string_view label) {
    return select_meminfo_kib(context, read_host_meminfo(context), label);
}

std::string format_meminfo(const LookupContext& context) {
    const std::string host_meminfo = read_host_meminfo(context);
    std::string text;
    for (const auto& [label, virtual_kib] : virtual_meminfo)
        text += fmt::format("{:<16}{:>8} kB\n", label, select_meminfo_kib(context, host_meminfo, label));
    return text + "HugePages_Total:       0\nHugePages_Free:        0\nHugepagesize:       2048 kB\n";
}

std::string format_cgroup_memory_limit(const LookupContext& context) {
    const int64_t limit = context.is_real_timing()
                              ? measure(context.sources->shared, [] { return read_cgroup_memory().limit; })
                              : 0;
    return limit != 0 ? fmt::format("{}\n", limit) : "max\n";
}

std::string format_cgroup_memory_usage(const LookupContext& context) {
    return fmt::format("{}\n", context.is_real_timing() ? measure(context.sources->shared,
                                                                  [] { return read_cgroup_memory().usage; })
                                                        : half_kib << 10);
}

std::string format_load_averages(const LookupContext& context) {
    struct sysinfo host{};
    if (context.is_real_timing()) {
        ::sysinfo(&host);
        measure_fields(context.sources->shared, host.loads[0], host.loads[1], host.loads[2]);
    }
    const auto to_load = [&host](size_t index) {
        return static_cast<double>(host.loads[index]) / (1 << SI_LOAD_SHIFT);
    };
    return fmt::format("{:.2f} {:.2f} {:.2f}", to_load(0), to_load(1), to_load(2));
}

int64_t get_busy_ticks(const LookupContext& context) {
    SharedState& shared = context.sources->shared;
    // Under virtual timing every event takes a microsecond at least.
    if (!context.is_real_timing())
        return static_cast<int64_t>(shared.event_count / (clock_tick / microsecond));

    // The guest's CPUs are as busy as the host's, from the first read on. Idle time must not decrease.
    const int64_t all_ticks = value(shared.now) / clock_tick * context.get_cpu_count();
    const int64_t elapsed_ticks =
        std::max<int64_t>(all_ticks - std::exchange(shared.cpu_ticks.all, all_ticks), 0);
    return shared.cpu_ticks.busy += measure(shared, [&]() -> int64_t {
               const auto host_ticks =
                   static_cast<int64_t>(read_host_busy_ticks_per_cpu() * context.get_cpu_count());
               const int64_t previous = std::exchange(shared.cpu_ticks.host_busy, host_ticks);
               return previous == 0 ? 0 : std::clamp<int64_t>(host_ticks - previous, 0, elapsed_ticks);
           });
}

}  // namespace reprise::procfs
