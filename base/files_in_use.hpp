// Finds the files that other processes are using, by a scan of /proc.
#pragma once

#include <set>

#include "base/file_tree.hpp"

namespace reprise {

// Those of `files` that are regular and that another process has open, mapped or locked. Of a process that
// this user may not inspect, only the locks are visible.
std::set<InodeKey> find_files_in_use(const std::set<InodeKey>& files);

}  // namespace reprise
