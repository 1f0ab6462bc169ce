// Resolves a guest's path to the host's, through symlinks, redirections, /proc and /sys.
#pragma once

#include "detcore/procfs/sources.hpp"

namespace reprise::procfs {

// Follows symlinks as the guest would. `for_open` says that the content is needed.
HostPath resolve_path(const Sources& sources, Thread& thread, std::string_view guest_path,
                      bool follow_symlink, bool for_open, int link_count = 0);

}  // namespace reprise::procfs
