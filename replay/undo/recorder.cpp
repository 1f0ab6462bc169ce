// The recorder's bookkeeping, and changes to a file's bytes and attributes.
#include "replay/undo/recorder.hpp"

#include "base/error.hpp"
#include "replay/undo/owner_access.hpp"
#include "replay/undo/restorer.hpp"

namespace reprise {
namespace {

constexpr ByteRange every_byte{0, PendingChange::to_end};

// A notification before each write saves only the written bytes and detects other writers. But each costs as
// much as copying `bytes_per_notification`, so larger ranges are saved for a frequently written file.
constexpr uint64_t max_exact_notifications = 64;
constexpr uint64_t bytes_per_notification = uint64_t{16} << 10;

ByteRange get_range_to_save(ByteRange write, uint64_t notification_count, uint64_t old_size) {
    if (notification_count <= max_exact_notifications || write.begin >= old_size) return write;
    return notification_count * bytes_per_notification >= old_size
               ? every_byte
               : align_range(write, bytes_per_notification);
}

}  // namespace

void UndoJournal::Recorder::resolve_pending(std::optional<InodeKey> opened) {
    if (auto name = std::exchange(creating_, std::nullopt)) resolve_create(std::move(*name), opened);
    if (pending_action_) std::exchange(pending_action_, nullptr)();
}

ByteRange UndoJournal::Recorder::before_change(const PendingChange& change) {
    using enum ChangeKind;
    // An open with O_CREAT and O_TRUNC is notified twice before it executes.
    if (change.kind == write && creating_ && !stat_as_owner(change.path)) return {};
    if (!change.private_source_path.empty()) {
        before_move_in(change.private_source_path, change.path);
        return {};
    }
    resolve_pending();
    if (change.kind != create) last_directory_.clear();
    const uint64_t saved_states = change.kind == create ? 0 : 2 * sizeof(struct stat);
    draft_.reserve_more(plan_bytes_per_change + saved_states +
                        2 * (change.path.size() + change.path2.size()));
    switch (change.kind) {
        case write: return before_write(change);
        case metadata: before_attributes(change.path); break;
        case create: change.size == 0 ? before_create(change.path) : before_filled_create(change.path); break;
        case link: before_link(change.path2); break;
        case remove: before_remove(change.path, change.moves_to_private_directory); break;
        case rename:
        case exchange: before_rename(change.path, change.path2, change.kind == exchange); break;
    }
    return {};
}

std::vector<UndoConflict> UndoJournal::Recorder::undo() {
    const std::vector<UndoConflict>& conflicts = find_conflicts();
    std::erase_if(plan_.steps, [](const UndoStep& step) { return step.kind == UndoStep::Kind::none; });
    if (plan_.steps.empty()) return {};
    store_.link_held();
    const FileTime now = get_current_file_time();
    for (const auto& [inode, id] : by_inode_) {
        WriteBounds& bounds = plan_.files[id].bounds;
        bounds = get_write_bounds(id);
        bounds.time = std::min(bounds.time, now);
    }
    CommittedPlan sealed(std::move(draft_), std::move(plan_));
    return execute_undo_plan(sealed, store_, conflicts);
}

FileId UndoJournal::Recorder::track(InodeKey inode, bool guest_made) {
    const auto id = static_cast<FileId>(plan_.files.size());
    plan_.files.push_back({inode, {get_current_file_time(), 0}});
    tracked_.push_back({.guest_made = guest_made});
    by_inode_[inode] = id;
    return id;
}

std::optional<UndoJournal::Recorder::Entry> UndoJournal::Recorder::look_up(const std::string& path) {
    const std::optional<struct stat> status = stat_as_owner(path);
    if (!status || (status->st_nlink == 0 && is_descriptor_path(path))) return std::nullopt;
    const auto known = by_inode_.find(get_inode_key(*status));
    const FileId id = known != by_inode_.end() ? known->second : track(get_inode_key(*status), false);
    PlannedFile& file = plan_.files[id];
    if (tracked_[id].writes) {
        if (!get_write_bounds(id).is_consistent_with(*status)) file.externally_modified = 1;
    } else if (!tracked_[id].guest_made) {
        file.bounds = {get_current_file_time(), static_cast<uint64_t>(status->st_size)};
    }
    return Entry{path, *status, id};
}

bool UndoJournal::Recorder::is_guest_file(const Entry& entry) const {
    return tracked_[entry.file].guest_made && !S_ISDIR(entry.status.st_mode);
}

UndoStep& UndoJournal::Recorder::add_step(UndoStep::Kind kind, FileId file, std::string path) {
    return plan_.steps.emplace_back(UndoStep{.kind = kind, .file = file, .path = std::move(path)});
}

// A guest's descriptor is gone by the time of the undo.
std::optional<std::string> UndoJournal::Recorder::get_persistent_path(const Entry& entry) {
    if (!is_descriptor_path(entry.path)) return entry.path;
    if (!store_.find_path(entry.file)) store_.hold_open(entry.file, entry.path);
    return store_.find_path(entry.file);
}

UniqueFd UndoJournal::Recorder::open_to_save(const Entry& entry) {
    UniqueFd fd = open_as_owner(entry.path, O_RDONLY);
    if (!fd) fail_errno("cannot read {} to back it up before the command changes it", entry.path);
    return fd;
}

ByteRange UndoJournal::Recorder::before_write(const PendingChange& change) {
    const std::optional<Entry> entry = look_up(change.path);
    if (!entry) return {};
    write_tracker_.set_next_target(get_inode_key(entry->status));
    Tracked& tracked = tracked_[entry->file];
    if (!S_ISREG(entry->status.st_mode) || tracked.guest_made) return every_byte;
    if (!tracked.writes) {
        const bool will_fail = entry->status.st_uid != ::geteuid() &&
                               ::faccessat(AT_FDCWD, change.path.c_str(), W_OK, AT_EACCESS) != 0;
        const std::optional<std::string> path = will_fail ? std::nullopt : get_persistent_path(*entry);
        if (!path) return {};
        UndoStep& step = add_step(UndoStep::Kind::written, entry->file, *path);
        step.saved = std::make_unique<SavedState>(SavedState{read_attributes(change.path, entry->status)});
        tracked.writes = std::make_unique<Writes>(Writes{step.saved.get()});
        writers_.watch_file(change.path, get_inode_key(entry->status));
    }

    Writes& writes = *tracked.writes;
    const ByteRange write = get_write_range(change);
    const auto old_size = static_cast<uint64_t>(writes.saved->before.status.st_size);
    const ByteRange range = get_range_to_save(write, ++writes.notification_count, old_size);
    // What lies past the old end is the guest's own, unless another process has written there.
    const bool disturbed = plan_.files[entry->file].externally_modified != 0;
    const uint64_t end = disturbed ? static_cast<uint64_t>(entry->status.st_size) : old_size;
    UniqueFd fd;
    for (const ByteRange gap : writes.covered.find_gaps({range.begin, std::min(range.end, end)})) {
        if (!fd) fd = open_to_save(*entry);
        writes.saved->ranges.push_back(store_.save(entry->file, fd.get(), gap, change.path));
    }
    const ByteRange covered = writes.covered.add(range);
    if (writes.notification_count <= max_exact_notifications) return {};
    return covered.end < old_size ? covered
                                  : ByteRange{std::min(covered.begin, old_size), PendingChange::to_end};
}

void UndoJournal::Recorder::before_attributes(const std::string& path) {
    // A file that was saved whole as it moved into the private directory is no longer the host's.
    if (is_descriptor_path(path)) {
        const std::optional<struct stat> status = stat_as_owner(path);
        if (!status || !by_inode_.contains(get_inode_key(*status))) return;
    }
    const std::optional<Entry> entry = look_up(path);
    if (entry) write_tracker_.set_next_target(get_inode_key(entry->status));
    if (!entry || tracked_[entry->file].guest_made) return;
    const std::optional<std::string> lasting = get_persistent_path(*entry);
    if (!lasting) return;
    pending_action_ = [this, file = entry->file, path = *lasting,
                       before = read_attributes(path, entry->status)] {
        const std::optional<struct stat> status = stat_as_owner(path);
        if (!status || get_inode_key(*status) != get_inode_key(before.status)) return;
        add_step(UndoStep::Kind::attributes, file, path).saved =
            std::make_unique<SavedState>(SavedState{before, read_attributes(path, *status)});
    };
}

}  // namespace reprise
