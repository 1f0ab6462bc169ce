#include "replay/undo/conflict_backup.hpp"

#include "base/error.hpp"
#include "base/kept_files.hpp"
#include "replay/undo/owner_access.hpp"

namespace reprise {

ConflictBackup::ConflictBackup(std::vector<UndoConflict>& conflicts) : conflicts_(conflicts) {
    for (const UndoConflict& conflict : conflicts)
        for (const TreeEntry& entry : list_tree_as_owner(conflict.path))
            if (S_ISREG(entry.status.st_mode)) guarded_.insert(get_inode_key(entry.status));
}

ByteRange ConflictBackup::before_change(const PendingChange& change) {
    using enum ChangeKind;
    constexpr ByteRange whole_file{0, PendingChange::to_end};
    if (change.kind != write && change.kind != remove && change.kind != rename) return whole_file;
    const std::string& path = change.kind == rename ? change.path2 : change.path;
    const std::optional<struct stat> status = stat_as_owner(path);
    if (!status || !guarded_.contains(get_inode_key(*status))) return whole_file;
    const auto size = static_cast<uint64_t>(status->st_size);
    if (change.kind == write && change.offset >= size) return {size, PendingChange::to_end};

    const UniqueFd fd = open_as_owner(path, O_RDONLY);
    if (!fd) fail_errno("cannot read {} to back up another process's changes", path);
    conflicts_.push_back({path, "the second run changed it again, so its previous content is kept in " +
                                    back_up_file(fd.get(), path)});
    guarded_.erase(get_inode_key(*status));
    return whole_file;
}

}  // namespace reprise
