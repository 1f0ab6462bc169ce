#include "detcore/fs/change_notifier.hpp"

#include <map>
#include <vector>

#include "base/file_tree.hpp"
#include "base/files.hpp"
#include "base/paths.hpp"
#include "detcore/abi/inode_table.hpp"
#include "detcore/fs/pending_change.hpp"
#include "tracer/mappings.hpp"
#include "tracer/ticker.hpp"

namespace reprise {
namespace {

constexpr ByteRange whole_file{0, to_end_of_file};

std::optional<FileStatus> lstat_path(const std::string& path) {
    FileStatus status{};
    if (::statx(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW, status_fields, &status) != 0)
        return std::nullopt;
    return status;
}

// Calls visit(path, status) for `path`, and for the entries of each directory for which that returns true.
template <typename Visit>
void for_each_in_tree(const std::string& path, const Visit& visit) {
    const std::optional<FileStatus> status = lstat_path(path);
    if (!status || !visit(path, *status)) return;
    for (const std::string& name : try_list_directory(path).value_or(std::vector<std::string>()))
        for_each_in_tree(join_path(path, name), visit);
}

}  // namespace

bool ChangeNotifier::is_on_disk(std::string_view path) {
    if (is_within(path, "/proc")) return path.contains("/fd/");
    return path.starts_with('/') && !is_within(path, "/sys") &&
           (!is_within(path, "/dev") || is_within(path, "/dev/shm")) &&
           !is_within(path, paths_.get_host_tmpdir());
}

ByteRange ChangeNotifier::notify_observers(const PendingChange& change) {
    const Ticker::Pause pause;
    // An observer may keep a file by linking to it, which the guest must not see in its link count.
    const bool may_unlink = change.kind == ChangeKind::remove || change.kind == ChangeKind::rename;
    const std::string& unlinked_path = change.kind == ChangeKind::rename ? change.path2 : change.path;
    std::map<Inode*, std::pair<std::string, uint32_t>> link_counts;
    if (may_unlink) {
        for_each_in_tree(unlinked_path, [&](const std::string& path, const FileStatus& status) {
            if (S_ISDIR(status.stx_mode)) return change.moves_to_private_directory;
            if (Inode* inode = find_or_add_inode(shared_.inodes, status))
                link_counts[inode] = {path, status.stx_nlink};
            return false;
        });
    }

    ByteRange covered = whole_file;
    for (RunObserver* observer : observers_) {
        if (!observer->get_subscriptions().changes) continue;
        const ByteRange range = observer->before_change(change);
        covered = {std::max(covered.begin, range.begin), std::min(covered.end, range.end)};
    }
    for (const auto& [inode, before] : link_counts)
        if (const std::optional<FileStatus> after = lstat_path(before.first))
            inode->hidden_links =
                static_cast<uint16_t>(inode->hidden_links + after->stx_nlink - before.second);
    return covered;
}

// The private directory is deleted, not rolled back: a move into it counts as a removal, and a move out of it
// as a creation.
void ChangeNotifier::notify_tmpdir_crossing(const PendingChange& change) {
    const bool is_source = is_on_disk(change.path);
    const std::string& on_disk = is_source ? change.path : change.path2;
    const bool moves_out = is_source || change.kind == ChangeKind::exchange;
    const bool moves_in = !is_source || change.kind == ChangeKind::exchange;
    if (moves_out) {
        for_each_in_tree(on_disk, [&](const std::string& path, const FileStatus& status) {
            if (S_ISDIR(status.stx_mode)) return change.kind != ChangeKind::link;
            if (S_ISREG(status.stx_mode)) notify_observers({ChangeKind::write, path, {}, 0, to_end_of_file});
            notify_observers({ChangeKind::metadata, path});
            return false;
        });
    }
    if (change.kind != ChangeKind::link)
        notify_observers(
            {.kind = ChangeKind::remove, .path = on_disk, .moves_to_private_directory = moves_out});
    if (moves_in)
        notify_observers({.kind = ChangeKind::create,
                          .path = on_disk,
                          .private_source_path = is_source ? change.path2 : change.path});
}

// The stub reports this only for a host file linked or moved here. Its descriptor outlives the directory.
void ChangeNotifier::notify_private_metadata(const std::string& path) {
    const std::optional<FileStatus> status = lstat_path(path);
    if (!status || S_ISDIR(status->stx_mode) || S_ISLNK(status->stx_mode)) return;
    if (const UniqueFd file(::open(path.c_str(), O_PATH | O_CLOEXEC)); file)
        notify_observers({ChangeKind::metadata, get_self_fd_path(file.get())});
}

ByteRange ChangeNotifier::notify_by_location(const PendingChange& change) {
    const bool is_tracked = is_on_disk(change.path);
    if (has_two_paths(change.kind) && is_on_disk(change.path2) != is_tracked) {
        notify_tmpdir_crossing(change);
    } else if (is_tracked) {
        return notify_observers(change);
    } else if (change.kind == ChangeKind::metadata && is_within(change.path, paths_.get_host_tmpdir())) {
        notify_private_metadata(change.path);
    }
    return whole_file;
}

void ChangeNotifier::notify_change(const Thread& thread, Upcall& upcall) {
    SharedState& shared = shared_;
    const std::optional<PendingChange> change = resolve_pending_change(thread, upcall);
    const ByteRange covered = change ? notify_by_location(*change) : whole_file;
    if (change && shared.settings.defers_reports) track_directories(*change);
    shared.deferred_name_changes.await_delivery_of = shared.event_count + 1;
    upcall.args = {covered.begin, covered.end};
}

void ChangeNotifier::notify_mapping_growth(const Thread& thread, uint64_t address, uint64_t size) {
    const std::string maps = read_file(fmt::format("/proc/{}/maps", thread.tracee.id()));
    const std::optional<MapsLine> mapping = find_shared_mapping(maps, address);
    if (mapping && is_on_disk(mapping->name))
        notify_observers(
            {ChangeKind::write, std::string(mapping->name), {}, mapping->to_file_offset(address), size});
}

void ChangeNotifier::track_directories(const PendingChange& change) {
    if (change.kind == ChangeKind::write || change.kind == ChangeKind::metadata) return;
    const bool has_two = has_two_paths(change.kind);
    cache_parent_directory(has_two ? change.path2 : change.path);
    if (change.kind != ChangeKind::create && change.kind != ChangeKind::link)
        invalidate_directories_if_moved(change.path);
    if (has_two) invalidate_directories_if_moved(change.path2);
}

void ChangeNotifier::cache_parent_directory(const std::string& path) {
    const std::string name = path.substr(0, path.rfind('/'));
    const std::optional<FileStatus> status = lstat_path(name + "/");
    Inode* directory =
        status && !is_within(name, "/proc") ? find_or_add_inode(shared_.inodes, *status) : nullptr;
    if (directory == nullptr) return;
    directory->has_known_name = true;
    directory_paths_[shared_.inodes.entries.get_slot(*directory)] = name;
}

void ChangeNotifier::invalidate_directories_if_moved(const std::string& path) {
    const std::optional<FileStatus> status = lstat_path(path);
    if (!status || !S_ISDIR(status->stx_mode)) return;
    for (const auto& [slot, name] : std::exchange(directory_paths_, {}))
        shared_.inodes.entries[slot].has_known_name = false;
}

void ChangeNotifier::report_deferred_changes() {
    auto& records = shared_.deferred_name_changes.records;
    if (records.empty()) return;
    const Ticker::Pause pause;
    for (const DeferredNameChanges::Record& record : records) {
        const auto directory = directory_paths_.find(record.directory);
        const std::string_view name = record.name.view();
        if (directory == directory_paths_.end() || name.contains('/')) continue;
        const Inode& file = shared_.inodes.entries[record.file];
        const DeferredChange deferred{std::min(record.change, NameChange::removed_last),
                                      fmt::format("{}/{}", directory->second, name), file.dev, file.ino};
        if (deferred.change == NameChange::created_directory) directory_paths_[record.file] = deferred.path;
        if (!is_on_disk(deferred.path)) continue;
        for (RunObserver* observer : observers_) observer->on_deferred_change(deferred);
    }
    records.clear();
}

}  // namespace reprise
