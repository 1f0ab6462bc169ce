// Tracks bounds on the guest's writes to each file. A change beyond them is attributed to another process.
#pragma once

#include <set>
#include <unordered_map>

#include "base/file_tree.hpp"
#include "detcore/api/event.hpp"

namespace reprise {

// The guest did not write the file after `time`, nor make it longer than `size`.
struct WriteBounds {
    FileTime time = 0;
    uint64_t size = 0;

    bool is_consistent_with(const struct stat& status) const;
};

// A write to a descriptor that cannot be tied to one file counts for all of them.
class WriteTracker {
public:
    void record_event(const Event& event);

    // The next event is that of a call that was notified for this file.
    void set_next_target(InodeKey inode) { next_target_ = inode; }

    // Widens `known`, which held before the guest first wrote the file, by all that it did since.
    WriteBounds get_bounds(InodeKey inode, WriteBounds known, bool is_guest_made) const;

    uint64_t get_write_open_count(InodeKey inode) const;

    bool was_opened(InodeKey inode) const { return path_keys_.contains(inode); }

    // The file is gone, and another may get its number.
    void forget(InodeKey inode) {
        path_keys_.erase(inode);
        path_call_usages_.erase(inode);
    }

private:
    struct Usage {
        FileTime last_write = 0;  // when its event arrived, which is never before it happened
        uint64_t furthest_seek = 0;
        uint64_t written = 0;

        void record_write(uint64_t position, uint64_t size);
    };
    using PathKey = size_t;  // the hash of a path: events name a descriptor by the path it was opened with

    Usage& get_descriptor_usage(const Event& event);
    void attribute_path_call(std::string_view path, uint64_t size);

    std::unordered_map<PathKey, Usage> usages_;
    std::unordered_map<InodeKey, std::set<PathKey>, InodeKey::Hash> path_keys_;
    std::unordered_map<InodeKey, uint64_t, InodeKey::Hash> write_open_counts_;
    std::optional<InodeKey> next_target_;
    // Of utimes and truncate, which take a path and no descriptor.
    std::unordered_map<InodeKey, Usage, InodeKey::Hash> path_call_usages_;
    std::unordered_map<PathKey, uint64_t> path_call_sizes_;
    Usage any_guest_file_;
    Usage any_file_;
    Usage no_file_;
};

}  // namespace reprise
