// /sys: one socket and one memory node with the CPUs of RunOptions::cpus, in a single cgroup.
#include <numeric>

#include "detcore/procfs/machine_usage.hpp"
#include "detcore/procfs/proc_net.hpp"

namespace reprise::procfs {
namespace {

template <auto get_count, int LookupContext::* selected>
constexpr NumberedNodes first_numbers{[](const LookupContext& context) {
                                          std::vector<int> numbers(get_count(context));
                                          std::iota(numbers.begin(), numbers.end(), 0);
                                          return numbers;
                                      },
                                      [](LookupContext& context, int number) {
                                          return (context.*selected = number) >= 0 &&
                                                 std::cmp_less(number, get_count(context));
                                      }};

constexpr const NumberedNodes& cpus =
    first_numbers<[](const LookupContext& context) { return context.get_cpu_count(); },
                  &LookupContext::number>;
constexpr const NumberedNodes& caches =
    first_numbers<[](const LookupContext& context) { return context.get_host_info().cache_kib.size(); },
                  &LookupContext::cache>;

template <typename T>
std::string format_line(const T& content) {
    return fmt::format("{}\n", content);
}

CpuSet get_all_cpus(const LookupContext& context) { return CpuSet::from_range(0, context.get_cpu_count()); }
CpuSet get_selected_cpu(const LookupContext& context) {
    const auto cpu = static_cast<uint32_t>(context.number);
    return CpuSet::from_range(cpu, cpu + 1);
}
CpuSet get_cache_cpus(const LookupContext& context) {
    return context.cache == 3 ? get_all_cpus(context) : get_selected_cpu(context);
}

template <CpuSet (*set)(const LookupContext&)>
std::string format_as_list(const LookupContext& context) {
    return format_line(format_cpu_list(set(context)));
}

template <CpuSet (*set)(const LookupContext&)>
std::string format_as_mask(const LookupContext& context) {
    return format_line(format_cpu_mask(set(context), context.get_cpu_count()));
}

uint32_t get_cache_size(const LookupContext& context) {
    return context.get_host_info().cache_kib[static_cast<size_t>(context.cache)];
}

std::string format_cache_type(const LookupContext& context) {
    return format_line(context.cache == 0 ? "Data" : context.cache == 1 ? "Instruction" : "Unified");
}

Node make_cache_directory() {
    return make_directory_node(
        "index", {
                     make_text_node("coherency_line_size", "64\n"),
                     make_text_node("id",
                                    [](const LookupContext& context) {
                                        return format_line(context.cache == 3 ? 0 : context.number);
                                    }),
                     make_text_node("level",
                                    [](const LookupContext& context) {
                                        return format_line(std::max(context.cache, 1));
                                    }),
                     make_text_node("number_of_sets",
                                    [](const LookupContext& context) {
                                        return format_line(get_cache_size(context) * 1024 / 64 / 8);
                                    }),
                     make_text_node("physical_line_partition", "1\n"),
                     make_text_node("shared_cpu_list", format_as_list<get_cache_cpus>),
                     make_text_node("shared_cpu_map", format_as_mask<get_cache_cpus>),
                     make_text_node("size",
                                    [](const LookupContext& context) {
                                        return fmt::format("{}K\n", get_cache_size(context));
                                    }),
                     make_text_node("type", format_cache_type),
                     make_text_node("ways_of_associativity", "8\n"),
                 });
}

Node make_topology_directory() {
    return make_directory_node(
        "topology",
        {
            make_text_node("core_cpus", format_as_mask<get_selected_cpu>),
            make_text_node("core_cpus_list", format_as_list<get_selected_cpu>),
            make_text_node("core_id",
                           [](const LookupContext& context) { return format_line(context.number); }),
            make_text_node("core_siblings", format_as_mask<get_all_cpus>),
            make_text_node("core_siblings_list", format_as_list<get_all_cpus>),
            make_text_node("die_id", "0\n"),
            make_text_node("package_cpus", format_as_mask<get_all_cpus>),
            make_text_node("package_cpus_list", format_as_list<get_all_cpus>),
            make_text_node("physical_package_id", "0\n"),
            make_text_node("thread_siblings", format_as_mask<get_selected_cpu>),
            make_text_node("thread_siblings_list", format_as_list<get_selected_cpu>),
        });
}

Node make_cpu_directory() {
    return make_directory_node(
        "cpu", {
                   make_numbered_node(
                       cpus, make_directory_node(
                                 "cpu", {make_directory_node(
                                             "cache", {make_numbered_node(caches, make_cache_directory())}),
                                         make_link_node("node0", "../../node/node0"),
                                         make_text_node("online", "1\n"), make_topology_directory()})),
                   make_text_node("isolated", "\n"),
                   make_text_node("kernel_max",
                                  [](const LookupContext& context) {
                                      return format_line(8 * get_cpu_mask_size(context.get_cpu_count()) - 1);
                                  }),
                   make_text_node("offline", "\n"),
                   make_text_node("online", format_as_list<get_all_cpus>),
                   make_text_node("possible", format_as_list<get_all_cpus>),
                   make_text_node("present", format_as_list<get_all_cpus>),
                   make_directory_node("smt", {make_text_node("active", "0\n")}),
               });
}

std::string format_node_meminfo(const LookupContext& context) {
    const int64_t total = get_meminfo_kib(context, "MemTotal:");
    const int64_t free = get_meminfo_kib(context, "MemFree:");
    return fmt::format(
        "Node 0 MemTotal:       {:8} kB\nNode 0 MemFree:        {:8} kB\nNode 0 MemUsed:        {:8} kB\n",
        total, free, total - free);
}

Node make_numa_directory() {
    const Generator to_cpu = [](const LookupContext& context) {
        return fmt::format("../../cpu/cpu{}", context.number);
    };
    return make_directory_node(
        "node", {
                    make_text_node("has_cpu", "0\n"),
                    make_text_node("has_memory", "0\n"),
                    make_directory_node("node0", {make_numbered_node(cpus, make_link_node("cpu", to_cpu)),
                                                  make_text_node("cpulist", format_as_list<get_all_cpus>),
                                                  make_text_node("cpumap", format_as_mask<get_all_cpus>),
                                                  make_text_node("distance", "10\n"),
                                                  make_text_node("meminfo", format_node_meminfo)}),
                    make_text_node("online", "0\n"),
                    make_text_node("possible", "0\n"),
                });
}

std::string format_cgroup_cpu_stat(const LookupContext& context) {
    return fmt::format(
        "usage_usec {0}\nuser_usec {0}\nsystem_usec 0\nnr_periods 0\nnr_throttled 0\nthrottled_usec 0\n",
        context.sources->shared.event_count);
}

Node make_cgroup_directory() {
    return make_directory_node(
        "cgroup",
        {
            make_text_node("cgroup.controllers", "cpuset cpu io memory pids\n"),
            make_text_node("cpu.max",
                           [](const LookupContext& context) {
                               return format_line(format_cpu_quota(context.sources->options.cpus.quota));
                           }),
            make_text_node("cpu.stat", format_cgroup_cpu_stat),
            make_text_node("cpu.weight", "100\n"),
            make_text_node("cpuset.cpus", "\n"),
            make_text_node("cpuset.cpus.effective", format_as_list<get_all_cpus>),
            make_text_node("cpuset.mems", "\n"),
            make_text_node("cpuset.mems.effective", "0\n"),
            make_text_node("memory.current", format_cgroup_memory_usage),
            make_text_node("memory.high", "max\n"),
            make_text_node("memory.low", "0\n"),
            make_text_node("memory.max", format_cgroup_memory_limit),
            make_text_node("memory.swap.current", "0\n"),
            make_text_node("memory.swap.max", "max\n"),
            make_text_node("pids.current",
                           [](const LookupContext& context) {
                               return format_line(context.sources->tasks.threads.size());
                           }),
            make_text_node("pids.max", "max\n"),
        });
}

Node make_mm_directory() {
    return make_directory_node(
        "mm", {make_directory_node("hugepages", {}),
               make_directory_node(
                   "transparent_hugepage",
                   {make_text_node("defrag", "always defer defer+madvise [madvise] never\n"),
                    make_text_node("enabled", "always [madvise] never\n"),
                    make_text_node("hpage_pmd_size", "2097152\n"),
                    make_text_node("shmem_enabled", "always within_size advise [never] deny force\n")})});
}

}  // namespace

std::string format_cpu_list(const CpuSet& members) {
    std::string list;
    for (uint32_t cpu = 0; cpu < max_cpu_count; cpu++) {
        if (!members.contains(cpu)) continue;
        if (!members.contains(cpu - 1)) {
            list += fmt::format("{}{}", list.empty() ? "" : ",", cpu);
        } else if (!members.contains(cpu + 1)) {
            list += fmt::format("-{}", cpu);
        }
    }
    return list;
}

std::string format_cpu_mask(const CpuSet& members, uint32_t cpu_count) {
    std::string mask;
    for (uint32_t first_cpu = 0; first_cpu < cpu_count; first_cpu += 32) {
        const auto bits = static_cast<uint32_t>(members.words[first_cpu / 64] >> first_cpu % 64);
        const uint32_t digit_count = (std::min(cpu_count - first_cpu, 32U) + 3) / 4;
        mask.insert(0, fmt::format("{:0{}x}{}", bits, digit_count, mask.empty() ? "" : ","));
    }
    return mask;
}

Node make_sys_directory() {
    return make_overlay_directory(
        "sys",
        {make_overlay_directory("class", {make_interface_directories()}), make_block_directory(),
         make_overlay_directory(
             "devices", {make_overlay_directory("system", {make_cpu_directory(), make_numa_directory()})}),
         make_directory_node("fs", {make_cgroup_directory()}),
         make_overlay_directory("kernel", {make_mm_directory()})});
}

}  // namespace reprise::procfs
