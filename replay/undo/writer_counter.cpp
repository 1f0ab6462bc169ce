#include "replay/undo/writer_counter.hpp"

#include <sys/inotify.h>
#include <unistd.h>

#include <array>

#include "base/paths.hpp"

namespace reprise {

void WriterCounter::watch_file(const std::string& path, InodeKey inode) {
    if (!inotify_) inotify_.reset(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
    // The kernel merges equal consecutive events. Watching the directory too puts another between each two.
    ::inotify_add_watch(inotify_.get(), std::string(get_parent_path(path)).c_str(), IN_CLOSE_WRITE);
    const int watch = ::inotify_add_watch(inotify_.get(), path.c_str(), IN_CLOSE_WRITE);
    if (watch >= 0) watches_[inode] = watch;
}

void WriterCounter::read_events() {
    alignas(inotify_event) std::array<char, 256 * sizeof(inotify_event)> buffer;
    for (ssize_t size = 0; inotify_ && (size = ::read(inotify_.get(), buffer.data(), buffer.size())) > 0;) {
        for (const char* next = buffer.data(); next < buffer.data() + size;) {
            const auto* event = reinterpret_cast<const inotify_event*>(next);
            next += sizeof(inotify_event) + event->len;
            if ((event->mask & IN_CLOSE_WRITE) != 0) ++close_counts_[event->wd];
        }
    }
}

uint64_t WriterCounter::get_close_count(InodeKey inode) const {
    const auto watch = watches_.find(inode);
    const auto count = watch == watches_.end() ? close_counts_.end() : close_counts_.find(watch->second);
    return count == close_counts_.end() ? 0 : count->second;
}

}  // namespace reprise
