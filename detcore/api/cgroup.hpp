// The host's cgroups that limit a process, in the v1 or the v2 hierarchy.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace reprise {

struct Cgroup {
    std::string directory;
    bool is_v2 = false;

    // The first line of one of its files. Empty if that is missing.
    std::string read_value(std::string_view name) const;
};

// The cgroups of `controller` that `membership`, the text of /proc/PID/cgroup, names, each followed by its
// ancestors. `mount_root` holds the v2 hierarchy, or the v1 hierarchies.
std::vector<Cgroup> list_cgroups(std::string_view controller, std::string_view membership,
                                 std::string_view mount_root);
std::vector<Cgroup> list_own_cgroups(std::string_view controller);

}  // namespace reprise
