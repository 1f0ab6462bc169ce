#include "replay/log/path_walk.hpp"

#include <sys/stat.h>

#include "base/path_walker.hpp"
#include "hostinput/rules.hpp"

namespace reprise {

std::string walk_path(std::string_view path, LastLink last_link, const NodeLookUp& look_up) {
    std::string reached;  // empty at the root
    PathWalker walker(path);
    while (const std::optional<std::string_view> component = walker.next()) {
        const std::string_view name = *component;
        if (name == ".") continue;
        if (name == "..") {
            if (!reached.empty()) reached.resize(reached.rfind('/'));
            continue;
        }

        const size_t directory_size = reached.size();
        reached.append("/").append(name);
        const bool last = walker.get_suffix().find_first_not_of('/') == std::string_view::npos;
        const HostNode* node = look_up(reached, last);
        const uint32_t mode = node != nullptr && node->metadata ? node->metadata->mode : 0;
        const bool follows = last_link == LastLink::follow || !walker.get_suffix().empty();
        if (S_ISLNK(mode) && follows && walker.follow_link(node->target, PathWalker::TrailingSlash::keep)) {
            reached.resize(node->target.starts_with('/') ? 0 : directory_size);
        } else if (!S_ISDIR(mode)) {
            return normalize_path(reached.append(walker.get_suffix()));
        }
    }
    return reached.empty() ? "/" : reached;
}

}  // namespace reprise
