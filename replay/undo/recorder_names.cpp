// The recorder's part for calls that make, remove and move names.
#include <ranges>
#include "base/files.hpp"
#include "base/paths.hpp"
#include "replay/undo/owner_access.hpp"
#include "replay/undo/recorder.hpp"

namespace reprise {
namespace {

bool is_path_of(const std::string& path, const struct stat& file) {
    const std::optional<struct stat> status = stat_as_owner(path);
    return status && get_inode_key(*status) == get_inode_key(file);
}

bool may_unlink(const std::string& path, const struct stat& file) {
    const std::string directory(get_parent_path(path));
    struct stat status{};
    if (::faccessat(AT_FDCWD, directory.c_str(), W_OK | X_OK, AT_EACCESS) != 0 ||
        ::stat(directory.c_str(), &status) != 0)
        return false;
    const uid_t user = ::geteuid();
    return (status.st_mode & S_ISVTX) == 0 || user == 0 || user == status.st_uid || user == file.st_uid;
}

// Whether a copy would be incomplete or too expensive.
bool is_hard_to_copy(const struct stat& file) {
    constexpr off_t largest_copy = off_t{1} << 20;
    if (!S_ISREG(file.st_mode) && !S_ISLNK(file.st_mode)) return true;
    return file.st_size > largest_copy || (file.st_uid != ::geteuid() && ::geteuid() != 0);
}

}  // namespace

// Returns the directory that holds `path`, or nothing if there is none and the call will fail.
std::optional<FileId> UndoJournal::Recorder::before_entry_change(const std::string& path) {
    const std::optional<Entry> directory = look_up(std::string(get_parent_path(path)));
    if (!directory) return std::nullopt;
    Tracked& tracked = tracked_[directory->file];
    if (!tracked.guest_made && !std::exchange(tracked.entries_saved, true)) {
        if (const std::optional<uint64_t> listing = hash_listing(directory->path))
            add_step(UndoStep::Kind::entries, directory->file, directory->path).saved =
                std::make_unique<SavedState>(
                    SavedState{.before = {directory->status, {}}, .listing = *listing});
    }
    return directory->file;
}

void UndoJournal::Recorder::add_made(FileId file, std::string path) {
    tracked_[file].made_step = plan_.steps.size();
    add_step(UndoStep::Kind::made, file, std::move(path));
}

// A guest's file that lost its only name needs no step for it.
void UndoJournal::Recorder::drop_made_step(const Entry& entry) {
    const std::optional<size_t> step = std::exchange(tracked_[entry.file].made_step, std::nullopt);
    if (step && (entry.status.st_nlink == 1 || S_ISDIR(entry.status.st_mode))) plan_.steps[*step] = {};
}

void UndoJournal::Recorder::before_create(const std::string& path) {
    std::optional<std::string> name = resolve_creation_path(path);
    if (!name) return;
    if (const std::string_view directory = get_parent_path(*name); directory != last_directory_) {
        if (!before_entry_change(*name)) return;
        last_directory_ = directory;
    }
    creating_ = std::move(name);
}

// No event accounts for the content of a core file.
void UndoJournal::Recorder::before_filled_create(const std::string& path) {
    if (stat_as_owner(path) || !before_entry_change(path)) return;
    pending_action_ = [this, path] {
        if (const std::optional<struct stat> status = stat_as_owner(path)) add_moved_in(path, *status);
    };
}

void UndoJournal::Recorder::resolve_create(std::string name, std::optional<InodeKey> opened) {
    if (!opened) {
        if (const std::optional<struct stat> status = stat_as_owner(name)) opened = get_inode_key(*status);
    }
    if (opened) add_made(track(*opened, true), std::move(name));
}

// This syscall was also notified as a removal, which is still pending; resolve both together.
void UndoJournal::Recorder::before_move_in(const std::string& from, const std::string& to) {
    std::vector<TreeEntry> tree = list_tree_as_owner(from);
    if (tree.empty() || is_path_of(to, tree.front().status) || !before_entry_change(to)) return;
    for (const TreeEntry& entry : tree)
        draft_.reserve_more(plan_bytes_per_change + 2 * (to.size() + entry.suffix.size()));
    pending_action_ = [this, to, tree = std::move(tree), pending_removal = std::move(pending_action_)] {
        if (pending_removal) pending_removal();
        if (!is_path_of(to, tree.front().status)) return;
        for (const TreeEntry& entry : tree) add_moved_in(to + entry.suffix, entry.status);
    };
}

// A file moved in from the private directory is guest-made, unless it is a host file moving back.
void UndoJournal::Recorder::add_moved_in(std::string path, const struct stat& status) {
    const auto known = by_inode_.find(get_inode_key(status));
    const bool is_known = known != by_inode_.end() && !S_ISDIR(status.st_mode);
    if (is_known && !tracked_[known->second].guest_made) {
        const FileId file = known->second;
        if (const auto directory = look_up(std::string(get_parent_path(path))))
            tracked_[directory->file].on_undo_path = true;
        add_step(UndoStep::Kind::linked, file, std::move(path));
        return;
    }
    const FileId file = is_known && status.st_nlink > 1 ? known->second : track(get_inode_key(status), true);
    plan_.files[file].bounds = {get_current_file_time(), static_cast<uint64_t>(status.st_size)};
    add_made(file, std::move(path));
}

void UndoJournal::Recorder::before_link(const std::string& path) {
    const std::optional<FileId> directory = stat_as_owner(path) ? std::nullopt : before_entry_change(path);
    if (!directory) return;
    pending_action_ = [this, path, directory = *directory] {
        const std::optional<struct stat> status = stat_as_owner(path);
        if (!status) return;
        if (status->st_nlink == 1)
            return add_made(track(get_inode_key(*status), true), path);  // it came from O_TMPFILE
        const std::optional<Entry> entry = look_up(path);
        if (!entry) return;
        if (is_guest_file(*entry)) return add_made(entry->file, path);
        add_step(UndoStep::Kind::linked, entry->file, path);
        tracked_[directory].on_undo_path = true;
    };
}

// A hard link in the journal raises st_nlink, which run 2 would not see. So unless the file is hard to copy,
// it is linked only if the guest cannot observe that count.
std::shared_ptr<UndoJournal::Recorder::PendingRemoval> UndoJournal::Recorder::prepare_removal(Entry entry,
                                                                                              bool likely) {
    auto removal = std::make_shared<PendingRemoval>(PendingRemoval{std::move(entry)});
    const auto& [path, status, file] = removal->entry;
    const Tracked& tracked = tracked_[file];
    if (tracked.guest_made && (!S_ISDIR(status.st_mode) || !tracked.on_undo_path)) return removal;
    if (!may_unlink(path, status)) return removal;

    removal->saved = std::make_unique<SavedState>(SavedState{.before = {status, {}}});
    if (tracked.linked_to_store) return removal;
    if (!S_ISDIR(status.st_mode)) {
        const bool unseen =
            likely && status.st_nlink == 1 && !write_tracker_.was_opened(get_inode_key(status));
        const bool held = status.st_nlink > 1 && store_.hold_open(file, path);
        // A held file survives through its other link, and is saved when that is removed. But that link may
        // be in the private directory, which is removed without notification; a regular file then counts as
        // written.
        const bool has_other_link = held && S_ISREG(status.st_mode) && !tracked.writes;
        const bool wants_link =
            (status.st_nlink > 1 && !held) || unseen || (is_hard_to_copy(status) && !has_other_link);
        removal->newly_linked = wants_link && store_.save_by_link(file, path);
        if (removal->newly_linked || (has_other_link && is_hard_to_copy(status))) return removal;
    }
    removal->saved->before = read_attributes(path, status);
    removal->saved->is_complete = 1;
    if (S_ISLNK(status.st_mode)) removal->saved->link_target = try_read_link(path).value_or("");
    if (S_ISREG(status.st_mode))
        removal->saved->ranges.push_back(store_.save(file, open_to_save(removal->entry).get(),
                                                     {0, static_cast<uint64_t>(status.st_size)}, path));
    return removal;
}

void UndoJournal::Recorder::resolve_removal(PendingRemoval& removal, FileId directory, bool removed) {
    const auto& [path, status, file] = removal.entry;
    Tracked& tracked = tracked_[file];
    // The link stays even if the call failed, since the engine has begun to hide it from the guest.
    tracked.linked_to_store |= removal.newly_linked;
    if (!removed) {
        if (removal.saved && !removal.saved->ranges.empty())
            store_.discard_last(removal.saved->ranges.front());
        return;
    }
    if (tracked.guest_made && !removal.saved) {
        drop_made_step(removal.entry);
    } else {
        if (!removal.saved) removal.saved = std::make_unique<SavedState>(SavedState{.before = {status, {}}});
        add_step(UndoStep::Kind::removed, file, path).saved = std::move(removal.saved);
        tracked_[directory].on_undo_path = true;
    }
    if (tracked.linked_to_store || (status.st_nlink > 1 && !S_ISDIR(status.st_mode))) return;
    // A guest's file may come back from the private directory unannounced, with only the ledger to explain
    // it.
    if (!removal.departing) write_tracker_.forget(get_inode_key(status));
    untrack(file);
}

// The inode number may now be reused. The copy that undo makes gets a new one.
void UndoJournal::Recorder::untrack(FileId file) {
    const InodeKey inode = std::exchange(plan_.files[file].inode, {});
    plan_.files[file].bounds = {get_current_file_time(), UINT64_MAX};
    by_inode_.erase(inode);
}

void UndoJournal::Recorder::after_change(const DeferredChange& change) {
    const InodeKey inode{change.dev, change.ino};
    const auto known = by_inode_.find(inode);
    const bool is_known = known != by_inode_.end() && tracked_[known->second].guest_made;
    if (change.change < NameChange::removed) {
        draft_.reserve_more(plan_bytes_per_change + 2 * change.path.size());
        return add_made(change.change == NameChange::added && is_known ? known->second : track(inode, true),
                        change.path);
    }
    if (!is_known) return;
    std::optional<size_t>& step = tracked_[known->second].made_step;
    if (step && plan_.steps[*step].path == change.path) plan_.steps[*std::exchange(step, std::nullopt)] = {};
    if (change.change != NameChange::removed_last) return;
    untrack(known->second);
    write_tracker_.forget(inode);
}

void UndoJournal::Recorder::before_remove(const std::string& path, bool departing) {
    std::optional<Entry> entry = look_up(path);
    const std::optional<FileId> directory = entry ? before_entry_change(path) : std::nullopt;
    if (!entry || !directory) return;
    // A directory departs with all that it holds. Each removal is paired with its directory.
    std::vector<std::pair<std::shared_ptr<PendingRemoval>, FileId>> removals;
    const bool is_tree = departing && S_ISDIR(entry->status.st_mode);
    std::vector<std::pair<Entry, FileId>> entries{{std::move(*entry), *directory}};
    for (const TreeEntry& below : is_tree ? list_tree_as_owner(path) : std::vector<TreeEntry>()) {
        std::optional<Entry> child = below.suffix.empty() ? std::nullopt : look_up(path + below.suffix);
        const std::optional<FileId> parent = child ? before_entry_change(child->path) : std::nullopt;
        if (!child || !parent) continue;
        draft_.reserve_more(plan_bytes_per_change * 2 + 4 * sizeof(struct stat) + 4 * child->path.size());
        tracked_[*parent].on_undo_path = true;
        entries.emplace_back(std::move(*child), *parent);
    }
    for (auto& [each, parent] : std::views::reverse(entries)) {
        const OwnerAccess access(each.path != path ? get_parent_path(each.path) : "");
        removals.emplace_back(prepare_removal(std::move(each), true), parent).first->departing = departing;
    }
    pending_action_ = [this, removals = std::move(removals)] {
        const Entry& root = removals.back().first->entry;
        const bool removed = !is_path_of(root.path, root.status);
        // The store discards only its last range.
        if (removed) {
            for (const auto& [removal, parent] : removals) resolve_removal(*removal, parent, true);
        } else {
            for (const auto& [removal, parent] : std::views::reverse(removals))
                resolve_removal(*removal, parent, false);
        }
    };
}

// A guest's file is not moved back, but removed where it ends up.
void UndoJournal::Recorder::add_moved(const Entry& entry, const std::string& to) {
    if (is_guest_file(entry)) {
        drop_made_step(entry);
        add_made(entry.file, to);
    } else {
        add_step(UndoStep::Kind::moved, entry.file, entry.path).path2 = to;
    }
}

void UndoJournal::Recorder::before_rename(const std::string& from, const std::string& to, bool exchange) {
    const std::optional<Entry> source = look_up(from);
    const std::optional<Entry> target = look_up(to);
    if (!source || (exchange && !target)) return;
    const std::optional<FileId> from_directory = before_entry_change(from);
    const std::optional<FileId> to_directory = before_entry_change(to);
    // Two names of one file stay as they are, but their directories count as written.
    if (!from_directory || !to_directory || (target && target->file == source->file)) return;

    // `mv` first tries a rename that may not replace, and then looks at the target.
    const std::shared_ptr<PendingRemoval> removal =
        target && !exchange ? prepare_removal(*target, false) : nullptr;
    pending_action_ = [this, source = *source, other = exchange ? target : std::nullopt, to, removal,
                       from_directory = *from_directory, to_directory = *to_directory] {
        const bool happened = is_path_of(to, source.status);
        if (removal) resolve_removal(*removal, to_directory, happened);
        if (!happened) return;
        if (!is_guest_file(source) || (other && !is_guest_file(*other))) {
            for (const FileId file : {from_directory, to_directory, source.file, other.value_or(source).file})
                tracked_[file].on_undo_path = true;
        }
        if (!other) return add_moved(source, to);
        if (is_guest_file(source) || is_guest_file(*other)) {
            // The guest's file is removed first, which makes way for the other.
            if (is_guest_file(source)) add_moved(*other, source.path);
            add_moved(source, to);
            if (!is_guest_file(source)) add_moved(*other, source.path);
            return;
        }
        UndoStep& step = add_step(UndoStep::Kind::exchanged, source.file, source.path);
        step.other = other->file;
        step.path2 = to;
    };
}

}  // namespace reprise
