#include "replay/explain/symlink_retarget.hpp"

namespace reprise {

std::vector<SymlinkRetarget> find_symlink_retargets(const std::vector<HostFileChange>& changes,
                                                    const HostView& left, const HostView& right) {
    std::vector<SymlinkRetarget> diversions;
    for (const HostFileChange& file : changes) {
        if (file.change != FileChange::link) continue;
        SymlinkRetarget diversion{file, left.resolve_path(file.path, LastLink::follow).end,
                                  right.resolve_path(file.path, LastLink::follow).end};
        if (diversion.left_target != diversion.right_target) diversions.push_back(std::move(diversion));
    }
    return diversions;
}

}  // namespace reprise
