#include "replay/undo/write_tracker.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cstdio>
#include <utility>

#include "detcore/abi/syscall_types.hpp"

namespace reprise {
namespace {

constexpr uint64_t any_offset = UINT64_MAX;
constexpr FileTime any_time = INT64_MAX;

uint64_t saturating_sum(uint64_t left, uint64_t right) { return left + std::min(right, any_offset - left); }

// The `undo` column of syscalls.def. Calls that share a policy have the arguments that it reads in common.
enum class UndoPolicy : uint8_t {
    none,
    open,
    create,
    write,
    pwrite,
    seek,
    ftruncate,
    fallocate,
    map,
    splice,
    utimensat,
    set_times,
    truncate
};

constexpr std::array<UndoPolicy, syscall_limit> undo_policies = [] {
    std::array<UndoPolicy, syscall_limit> policies{};
#define SYSCALL(route, name, parameters, record, undo, ...) policies[SYS_##name] = UndoPolicy::undo;
#include "detcore/abi/syscalls.def"
    return policies;
}();

size_t find_open_flags_index(uint16_t syscall) {
    const ArgKinds& kinds = syscall_arg_kinds[syscall];
    return static_cast<size_t>(std::ranges::find(kinds, ArgKind::open_flags) - kinds.begin());
}

}  // namespace

bool WriteBounds::is_consistent_with(const struct stat& status) const {
    // A write sets both times. An mtime after the ctime was merely set to the future.
    const FileTime mtime = to_file_time(status.st_mtim);
    if (mtime > time && mtime <= to_file_time(status.st_ctim)) return false;
    return !S_ISREG(status.st_mode) || static_cast<uint64_t>(status.st_size) <= size;
}

void WriteTracker::Usage::record_write(uint64_t position, uint64_t size) {
    last_write = std::max(last_write, get_current_file_time());
    furthest_seek = std::max(furthest_seek, position);
    written = saturating_sum(written, size);
}

WriteTracker::Usage& WriteTracker::get_descriptor_usage(const Event& event) {
    if (event.path.empty()) return event.kernel_object || event.use == PathUse::none ? no_file_ : any_file_;
    const auto found = usages_.find(std::hash<std::string_view>()(event.path));
    if (found != usages_.end()) return found->second;
    return event.kernel_object ? no_file_ : any_file_;
}

// For a call without a prior notification, as on a file that the guest made. Its event arrives late, so the
// file may have been renamed since; the event of that rename then repeats the attribution.
void WriteTracker::attribute_path_call(std::string_view path, uint64_t size) {
    const PathKey path_key = std::hash<std::string_view>()(path);
    path_call_sizes_[path_key] = std::max(path_call_sizes_[path_key], size);
    if (const auto opened = usages_.find(path_key); opened != usages_.end())
        opened->second.record_write(size, 0);
    for (const int flags : {AT_SYMLINK_NOFOLLOW, 0}) {
        if (struct stat status{}; ::fstatat(AT_FDCWD, std::string(path).c_str(), &status, flags) == 0)
            path_call_usages_[get_inode_key(status)].record_write(size, 0);
        else if (flags != 0)
            any_guest_file_.record_write(size, 0);
    }
}

uint64_t WriteTracker::get_write_open_count(InodeKey inode) const {
    const auto count = write_open_counts_.find(inode);
    return count == write_open_counts_.end() ? 0 : count->second;
}

void WriteTracker::record_event(const Event& event) {
    const std::optional<InodeKey> target = std::exchange(next_target_, std::nullopt);
    const auto& args = event.args;
    const bool succeeded = event.result >= 0;
    const uint64_t moved = succeeded ? static_cast<uint64_t>(event.result) : 0;
    const auto opened = [&](uint64_t flags) {
        if (!succeeded || !event.file) return;
        const PathKey path_key = std::hash<std::string_view>()(event.path);
        path_keys_[{event.file->dev, event.file->ino}].insert(path_key);
        if ((flags & O_ACCMODE) != O_RDONLY) ++write_open_counts_[{event.file->dev, event.file->ino}];
        Usage& usage = usages_[path_key];
        if ((flags & O_TRUNC) != 0) usage.record_write(0, 0);
    };

    const auto changed_by_path = [&](uint64_t size) {
        if (succeeded)
            target ? path_call_usages_[*target].record_write(size, 0) : attribute_path_call(event.path, size);
    };
    const auto follow_new_name = [&](std::string_view from, std::string_view to) {
        const auto call = path_call_sizes_.find(std::hash<std::string_view>()(from));
        if (call != path_call_sizes_.end()) attribute_path_call(to, call->second);
    };
    if (succeeded && !event.path2.empty()) {
        follow_new_name(event.path, event.path2);
        if (event.call == SYS_renameat2 && (args[4] & RENAME_EXCHANGE) != 0)
            follow_new_name(event.path2, event.path);
    }

    switch (event.call < syscall_limit ? undo_policies[event.call] : UndoPolicy::none) {
        case UndoPolicy::open: return opened(args[find_open_flags_index(event.call)]);
        case UndoPolicy::create: return opened(O_WRONLY | O_TRUNC);
        case UndoPolicy::write: return get_descriptor_usage(event).record_write(0, moved);
        case UndoPolicy::pwrite:
            return get_descriptor_usage(event).record_write(moved == 0 || args[3] == UINT64_MAX ? 0 : args[3],
                                                            moved);
        case UndoPolicy::seek:
            if (static_cast<int64_t>(args[1]) > 0) {
                Usage& usage = get_descriptor_usage(event);
                usage.furthest_seek = std::max(usage.furthest_seek, moved);
            }
            return;
        case UndoPolicy::ftruncate:
            return get_descriptor_usage(event).record_write(succeeded ? args[1] : 0, 0);
        case UndoPolicy::fallocate: return get_descriptor_usage(event).record_write(args[2], args[3]);
        case UndoPolicy::map:
            if (succeeded && (args[3] & (MAP_SHARED | MAP_ANONYMOUS)) == MAP_SHARED)
                get_descriptor_usage(event).last_write = any_time;
            return;
        case UndoPolicy::splice:
            // The target's offset is behind a pointer.
            return get_descriptor_usage(event).record_write(args[3] == 0 || moved == 0 ? 0 : any_offset,
                                                            moved);
        case UndoPolicy::utimensat:
            if (args[1] == 0) return get_descriptor_usage(event).record_write(0, 0);
            [[fallthrough]];
        case UndoPolicy::set_times: return changed_by_path(0);
        case UndoPolicy::truncate: return changed_by_path(args[1]);
        case UndoPolicy::none:
            if (event.use == PathUse::write) get_descriptor_usage(event).record_write(any_offset, 0);
    }
}

WriteBounds WriteTracker::get_bounds(InodeKey inode, WriteBounds known, bool is_guest_made) const {
    uint64_t written = 0;
    const auto count = [&](const Usage& usage) {
        known = {std::max(known.time, usage.last_write), std::max(known.size, usage.furthest_seek)};
        written = saturating_sum(written, usage.written);
    };
    count(any_file_);
    if (is_guest_made) count(any_guest_file_);
    if (const auto found = path_call_usages_.find(inode); found != path_call_usages_.end())
        count(found->second);
    if (const auto found = path_keys_.find(inode); found != path_keys_.end())
        for (const PathKey path_key : found->second) count(usages_.at(path_key));
    return {known.time, saturating_sum(known.size, written)};
}

}  // namespace reprise
