#include "replay/undo/saved_file.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/kept_files.hpp"
#include "replay/undo/owner_access.hpp"
#include "replay/undo/rewind.hpp"

namespace reprise {

bool make_saved_file(const JournalStore& store, const SavedState& saved, const std::string& path) {
    const struct stat& old = saved.before.status;
    if (S_ISDIR(old.st_mode)) return ::mkdir(path.c_str(), S_IRWXU) == 0;
    if (S_ISLNK(old.st_mode)) return ::symlink(saved.link_target.c_str(), path.c_str()) == 0;
    if (!S_ISREG(old.st_mode)) return ::mknod(path.c_str(), old.st_mode, old.st_rdev) == 0;
    const UniqueFd fd(::open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
    const auto copy_range = [&](const SavedRange& range) {
        return copy_bytes(store.get_data_fd(), range.stored_at, fd.get(), range.offset, range.size);
    };
    if (!fd || ::ftruncate(fd.get(), old.st_size) != 0 || !std::ranges::all_of(saved.ranges, copy_range))
        return false;
    restore_holes(fd.get(), saved);
    return true;
}

std::optional<std::string> back_up_destroyed_file(const JournalStore& store, const UndoStep& step) {
    const bool removed = step.kind == UndoStep::Kind::removed;
    if (!removed && (step.kind != UndoStep::Kind::written || step.saved->ranges.empty())) return std::nullopt;
    const mode_t mode = step.saved->before.status.st_mode;
    if (!S_ISREG(mode) && !S_ISLNK(mode)) return std::nullopt;

    if (!removed || step.saved->is_complete != 0) {
        std::string backup_path = make_backup_path(step.path);
        if (!make_saved_file(store, *step.saved, backup_path))
            fail_errno("cannot keep {} as {}", step.path, backup_path);
        return backup_path;
    }
    const std::optional<std::string> file = store.find_path(step.file);
    if (!file) return std::nullopt;
    if (std::string backup_path = make_backup_path(step.path); make_hard_link(*file, backup_path))
        return backup_path;
    const UniqueFd fd = open_as_owner(*file, O_RDONLY);
    if (!fd) fail_errno("cannot read the removed {} to keep it", step.path);
    return back_up_file(fd.get(), step.path);
}

}  // namespace reprise
