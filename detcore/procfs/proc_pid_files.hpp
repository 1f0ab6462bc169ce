// Generators for the larger files of /proc/PID.
#pragma once

#include "detcore/procfs/node.hpp"
#include "detcore/task/process_usage.hpp"

namespace reprise::procfs {

std::string format_process_name(const LookupContext& context);
std::string format_process_stat(const LookupContext& context);
std::string format_process_statm(const LookupContext& context);
std::string format_process_status(const LookupContext& context);
std::string format_process_io(const LookupContext& context);
std::string format_process_limits(const LookupContext& context);

std::string format_process_maps(const LookupContext& context);
std::string format_process_smaps(const LookupContext& context);
std::string format_process_smaps_rollup(const LookupContext& context);

std::string format_proc_locks(const LookupContext& context);

// Empty if the process has ended.
std::string read_host_proc_file(const LookupContext& context, std::string_view name);

Inode& get_fd_inode(const Sources& sources, const Thread& thread, Fd fd);

}  // namespace reprise::procfs
