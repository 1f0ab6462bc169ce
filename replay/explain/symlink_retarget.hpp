// A symlink that resolved differently in the two runs, although every syscall through it returned the same
// result.
// For example, after `cd current` paths no longer contain the link, and only resolved paths reveal it.
#pragma once

#include <string_view>
#include <vector>

#include "replay/explain/host_view.hpp"

namespace reprise {

struct SymlinkRetarget {
    HostFileChange link;
    std::string left_target;  // where it led in each run
    std::string right_target;

    bool explains(std::string_view left_path, std::string_view right_path) const {
        return is_within(left_path, left_target) && is_within(right_path, right_target);
    }
};

// Those of `changes` that are links and led elsewhere.
std::vector<SymlinkRetarget> find_symlink_retargets(const std::vector<HostFileChange>& changes,
                                                    const HostView& left, const HostView& right);

}  // namespace reprise
