// Detects that a process outside the run has written a file, where sizes and mtimes cannot show it.
#pragma once

#include <string>
#include <unordered_map>

#include "base/file_tree.hpp"
#include "base/unique_fd.hpp"

namespace reprise {

// Counts the writable descriptions of a file that are closed. inotify does not say by whom, but any beyond
// those that the guest opened were another process's. Past an inotify limit the counts are too low.
class WriterCounter {
public:
    void watch_file(const std::string& path, InodeKey inode);
    void read_events();
    uint64_t get_close_count(InodeKey inode) const;

private:
    UniqueFd inotify_;
    std::unordered_map<InodeKey, int, InodeKey::Hash> watches_;
    std::unordered_map<int, uint64_t> close_counts_;  // by watch descriptor
};

}  // namespace reprise
