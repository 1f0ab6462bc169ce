// The machine's memory and load: fixed under virtual timing, and the host's under real timing.
#pragma once

#include "detcore/procfs/node.hpp"

namespace reprise::procfs {

// The value of one line of /proc/meminfo, such as "MemFree:".
int64_t get_meminfo_kib(const LookupContext& context, std::string_view label);
std::string format_meminfo(const LookupContext& context);

// memory.max and memory.current.
std::string format_cgroup_memory_limit(const LookupContext& context);
std::string format_cgroup_memory_usage(const LookupContext& context);

// The first three fields of /proc/loadavg.
std::string format_load_averages(const LookupContext& context);

// Of all CPUs together, since the start of the run.
int64_t get_busy_ticks(const LookupContext& context);

}  // namespace reprise::procfs
