#include "replay/explain/mtime_tracker.hpp"

#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>

#include "replay/explain/host_view.hpp"

namespace reprise {
namespace {

// A fresh checkout has another mtime on every file.
constexpr size_t max_mtimes_of_a_process = 64;

bool has_different_mtime(const Event& left, const Event& right) {
    return left.saw_host_mtime && left.file && right.file && !has_same_mtime(*left.file, *right.file);
}

bool is_fork(const Event& event) {
    return event.result > 0 && (event.call == SYS_fork || event.call == SYS_vfork ||
                                event.call == SYS_clone || event.call == SYS_clone3);
}

bool drops_memory(const Event& event) {
    return event.call == call_exited ||
           (event.result == 0 && (event.call == SYS_execve || event.call == SYS_execveat));
}

// A program that needs an mtime stats by path. Loaders and stdio fstat every open file for its size, and
// shells and interpreters stat directories incidentally.
int get_relevance(const MtimeRead& mtime_read) {
    if (S_ISDIR(mtime_read.right.file.value().mode)) return 0;
    return mtime_read.right.use == PathUse::lookup ? 2 : 1;
}

}  // namespace

bool MtimeTracker::is_relevant(const Event& left, const Event& right) {
    return has_different_mtime(left, right) || is_fork(right) || drops_memory(right);
}

void MtimeTracker::add(GuestId process, const Event& left, const Event& right) {
    if (drops_memory(right)) {
        reads_by_process_.erase(process);
    } else if (is_fork(right)) {
        if (const auto parent = reads_by_process_.find(process); parent != reads_by_process_.end())
            reads_by_process_.try_emplace(static_cast<GuestId>(right.result), parent->second);
    } else {
        std::vector<MtimeRead>& known = reads_by_process_[process];
        std::erase_if(known, [&right](const MtimeRead& old) {
            return old.right.path == right.path && old.right.use == right.use;
        });
        if (known.size() == max_mtimes_of_a_process)
            known.erase(std::ranges::min_element(known, {}, get_relevance));
        known.push_back({left, right});
    }
}

std::vector<MtimeRead> MtimeTracker::get_reads(const std::vector<GuestId>& processes) const {
    std::vector<MtimeRead> mtime_reads;
    for (const GuestId process : processes) {
        if (const auto known = reads_by_process_.find(process); known != reads_by_process_.end())
            mtime_reads.insert(mtime_reads.end(), known->second.begin(), known->second.end());
    }
    std::ranges::sort(mtime_reads, std::greater(), [](const MtimeRead& mtime_read) {
        return std::pair(get_relevance(mtime_read), mtime_read.right.index);
    });
    return mtime_reads;
}

}  // namespace reprise
