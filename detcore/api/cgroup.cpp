#include "detcore/api/cgroup.hpp"

#include <fmt/core.h>

#include "base/fields.hpp"
#include "base/files.hpp"

namespace reprise {

std::string Cgroup::read_value(std::string_view name) const {
    const std::string text = try_read_file(fmt::format("{}/{}", directory, name)).value_or("");
    return text.substr(0, text.find('\n'));
}

std::vector<Cgroup> list_cgroups(std::string_view controller, std::string_view membership,
                                 std::string_view mount_root) {
    std::vector<Cgroup> cgroups;
    while (!membership.empty()) {
        std::string_view path = take_until(membership, '\n');
        take_until(path, ':');
        const std::string_view controllers = take_until(path, ':');
        const bool is_v2 = controllers.empty();
        if (!is_v2 && !fmt::format(",{},", controllers).contains(fmt::format(",{},", controller))) continue;
        // A container without a cgroup namespace has its own cgroup mounted as the root, and no directory at
        // `path`.
        for (;; path = path.substr(0, path.rfind('/'))) {
            cgroups.push_back({fmt::format("{}/{}{}", mount_root, is_v2 ? "" : controller, path), is_v2});
            if (!path.contains('/')) break;
        }
    }
    return cgroups;
}

std::vector<Cgroup> list_own_cgroups(std::string_view controller) {
    return list_cgroups(controller, try_read_file("/proc/self/cgroup").value_or(""), "/sys/fs/cgroup");
}

}  // namespace reprise
