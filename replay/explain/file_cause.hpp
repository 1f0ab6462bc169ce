// Finds which host file made the same syscall return different results, and how it changed.
// The guest behaved identically up to the first differing event, so any difference on disk at that event is
// due to the host, even at a path that the guest rebound.
#pragma once

#include <optional>

#include "replay/explain/host_view.hpp"

namespace reprise {

// An event, and its run's view of the host at that point.
struct EventContext {
    const Event& event;
    const HostView& host;
};

struct FileCandidate {
    HostFileChange file;
    bool is_confirmed = true;  // false if the results differ but no known file state does
};

// A FIFO or device that replaced a regular file, or the reverse, counts as a host change.
inline bool is_kernel_object_in_both(const Event& left, const Event& right) {
    return (left.kernel_object && right.kernel_object) ||
           (is_kernel_object(left.path) && (left.kernel_object || right.kernel_object));
}

// Returns nullopt if no file explains the difference.
std::optional<FileCandidate> find_changed_file(const EventContext& left, const EventContext& right);

// For two events that differ only in the mtime that they returned.
HostFileChange find_mtime_change(const EventContext& left, const EventContext& right);

// Call after both logs have been read to the end.
void add_hashes(HostFileChange& file, const HostView& left, const HostView& right);

}  // namespace reprise
