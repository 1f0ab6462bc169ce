#include "replay/undo/restorer.hpp"

#include <cstdio>
#include <ranges>
#include <system_error>
#include <unordered_map>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/files_in_use.hpp"
#include "base/paths.hpp"
#include "replay/undo/owner_access.hpp"
#include "replay/undo/rewind.hpp"
#include "replay/undo/saved_file.hpp"

namespace reprise {
namespace {

constexpr const char* changed_by_other = "another process changed it";
constexpr const char* replaced_by_other = "another process removed or replaced it";

void check_call(bool succeeded) {
    if (!succeeded) throw std::system_error(errno, std::generic_category());
}

bool rename_without_replacing(const std::string& from, const std::string& to) {
    if (::renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) == 0) return true;
    // Network file systems lack the flag. Callers have just seen that the name is free.
    return errno == EINVAL && ::rename(from.c_str(), to.c_str()) == 0;
}

class Restorer {
public:
    Restorer(CommittedPlan& sealed, JournalStore& store)
        : plan_(sealed), store_(store), files_(sealed.get_plan().files.size()) {
        const auto& steps = sealed.get_plan().steps;
        for (size_t index = 0; index < steps.size(); ++index) {
            if (steps[index].kind != UndoStep::Kind::removed) continue;
            FileProgress& file = files_[steps[index].file];
            ++file.removals;
            if (steps[index].saved->is_complete != 0) file.first_copy = std::min(file.first_copy, index);
        }
        if (sealed.is_resumed())
            in_use_since_kill_ =
                find_files_in_use(sealed.get_plan().files | std::views::transform(&PlannedFile::inode) |
                                  std::ranges::to<std::set>());
    }

    std::vector<UndoConflict> run(std::span<const UndoConflict> conflicts) {
        for (const UndoConflict& conflict : conflicts) conflict_reasons_[conflict.path] = conflict.reason;
        const auto& steps = plan_.get_plan().steps;
        for (size_t done = plan_.get_steps_left(); done < steps.size(); ++done) mark_visited(steps[done]);
        // Only this kind of step can be cut off with its file's ctime changed and no other trace.
        if (plan_.is_resumed() && plan_.get_steps_left() > 0) {
            const UndoStep& interrupted_step = steps[plan_.get_steps_left() - 1];
            if (interrupted_step.kind == UndoStep::Kind::attributes) mark_visited(interrupted_step);
        }
        while (plan_.get_steps_left() > 0) {
            const UndoStep& step = steps[plan_.get_steps_left() - 1];
            undo_step(step);
            mark_visited(step);
            plan_.finish_step();
        }
        return std::move(conflicts_);
    }

private:
    struct FileProgress {
        bool visited = false;  // by a step, which may have changed its ctime
        bool externally_modified = false;
        uint32_t removals = 0;
        size_t first_copy = SIZE_MAX;  // the earliest step that can make it again from nothing
    };

    void mark_visited(const UndoStep& step) {
        files_[step.file].visited = true;
        if (step.kind == UndoStep::Kind::exchanged) files_[step.other].visited = true;
    }

    // A path is reported once, with its first reason.
    UndoConflict& report_conflict(const std::string& path, std::string reason) {
        if (const auto known = conflict_reasons_.find(path); known != conflict_reasons_.end())
            reason = known->second;
        const auto [location, is_new] = reported_.emplace(path, conflicts_.size());
        if (is_new) conflicts_.push_back({path, std::move(reason)});
        return conflicts_[location->second];
    }

    void skip_step(const UndoStep& step, std::string reason) {
        UndoConflict& left = report_conflict(step.path, std::move(reason));
        if (const std::optional<std::string> location = back_up_destroyed_file(store_, step))
            left.reason +=
                fmt::format("; the version that the command {} is kept in {}",
                            step.kind == UndoStep::Kind::removed ? "removed" : "overwrote", *location);
    }

    void undo_step(const UndoStep& step) {
        int cause = try_undo_step(step);
        if (cause == EACCES) {
            // Moving a directory takes the right to write to it.
            const bool moves = !step.path2.empty();
            const OwnerAccess directory(get_parent_path(step.path));
            const OwnerAccess directory2(moves ? get_parent_path(step.path2) : "");
            const OwnerAccess moved(moves ? step.path : "");
            const OwnerAccess moved2(step.path2);
            cause = try_undo_step(step);
        }
        if (cause == ENOSPC || cause == EDQUOT || cause == EIO || cause == EFBIG || cause == ENOMEM ||
            cause == EMFILE)
            fail("cannot restore {}: {}. The next invocation will resume the undo", step.path,
                 std::strerror(cause));
        if (cause != 0) skip_step(step, fmt::format("it could not be restored: {}", std::strerror(cause)));
    }

    int try_undo_step(const UndoStep& step) try {
        switch (step.kind) {
            using enum UndoStep::Kind;
            case none: break;
            case made:
            case linked: remove_name(step); break;
            case removed: restore_removed(step); break;
            case moved: move_back(step); break;
            case exchanged: exchange_back(step); break;
            case written: restore_content(step); break;
            case attributes: restore_metadata(step); break;
            case entries: restore_directory_time(step); break;
        }
        return 0;
    } catch (const std::system_error& error) {
        return error.code().value();
    }

    bool is_same_file(const std::optional<struct stat>& status, FileId file) const {
        return status && get_inode_key(*status) == plan_.get_plan().files[file].inode;
    }

    // Whether the file has a non-guest write or, if undo has not touched it yet, any change since the plan
    // was committed.
    bool is_externally_modified(FileId file, const struct stat& status) {
        if (!S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode)) return false;
        const PlannedFile& planned = plan_.get_plan().files[file];
        FileProgress& progress = files_[file];
        progress.externally_modified |=
            planned.externally_modified != 0 || in_use_since_kill_.contains(planned.inode) ||
            !planned.bounds.is_consistent_with(status) ||
            (!progress.visited && to_file_time(status.st_ctim) > plan_.get_commit_time());
        progress.visited = true;
        return progress.externally_modified;
    }

    // The status of `file` at `path`, if it is there and nobody else has written it. Reports it otherwise.
    std::optional<struct stat> stat_if_unmodified(FileId file, const std::string& path) {
        const std::optional<struct stat> status = stat_as_owner(path);
        if (status && is_same_file(status, file) && !is_externally_modified(file, *status)) return status;
        report_conflict(path, is_same_file(status, file) ? changed_by_other : replaced_by_other);
        return std::nullopt;
    }

    // A host file may lose its last name only if an earlier step will make it again.
    bool may_lose_name(const UndoStep& step, const struct stat& status) {
        if (step.kind == UndoStep::Kind::made) return !is_externally_modified(step.file, status);
        return status.st_nlink > 1 || (files_[step.file].first_copy < plan_.get_steps_left() &&
                                       !is_externally_modified(step.file, status));
    }

    void remove_name(const UndoStep& step) {
        const std::optional<struct stat> status = stat_as_owner(step.path);
        if (!status) return;
        if (!is_same_file(status, step.file)) return skip_step(step, replaced_by_other);
        if (!may_lose_name(step, *status)) return skip_step(step, changed_by_other);
        if (::unlinkat(AT_FDCWD, step.path.c_str(), S_ISDIR(status->st_mode) ? AT_REMOVEDIR : 0) == 0) return;
        check_call(errno == ENOTEMPTY || errno == EEXIST);
        skip_step(step, "it contains files that another process created or changed");
    }

    void move_back(const UndoStep& step) {
        const std::optional<struct stat> occupant = stat_as_owner(step.path);
        if (is_same_file(occupant, step.file) || !stat_if_unmodified(step.file, step.path2)) return;
        if (!occupant) return check_call(rename_without_replacing(step.path2, step.path));
        report_conflict(step.path2, fmt::format("another file exists at its old path, {}", step.path));
    }

    void exchange_back(const UndoStep& step) {
        if (is_same_file(stat_as_owner(step.path), step.file)) return;
        if (stat_if_unmodified(step.file, step.path2) && stat_if_unmodified(step.other, step.path))
            check_call(
                ::renameat2(AT_FDCWD, step.path.c_str(), AT_FDCWD, step.path2.c_str(), RENAME_EXCHANGE) == 0);
    }

    void restore_removed(const UndoStep& step) {
        const std::string temp_path =
            join_path(get_parent_path(step.path), "." + store_.get_directory().get_name());
        if (plan_.is_resumed()) remove_tree(temp_path);
        if (const std::optional<struct stat> occupant = stat_as_owner(step.path)) {
            if (!is_same_file(occupant, step.file)) skip_step(step, "another file exists at its path");
            return;
        }
        // What the store holds may since have been through the private directory, and count as another file.
        if (const auto kept = store_.find_path(step.file);
            kept && is_same_file(stat_as_owner(*kept), step.file)) {
            if (make_hard_link(*kept, step.path)) return;
            check_call(step.saved->is_complete != 0 && errno != EACCES && errno != EEXIST);
        }
        if (step.saved->is_complete == 0) return skip_step(step, "it could not be backed up");

        // Built under a temporary name, so that a kill leaves no partial file.
        try {
            const bool has_attributes = build_copy(step, temp_path);
            check_call(rename_without_replacing(temp_path, step.path));
            if (!has_attributes)
                report_conflict(step.path,
                                "its content was restored, but not its owner or one of its attributes");
        } catch (const std::system_error&) {
            remove_tree(temp_path);
            throw;
        }
    }

    bool build_copy(const UndoStep& step, const std::string& temp_path) {
        struct stat status{};
        check_call(make_saved_file(store_, *step.saved, temp_path) &&
                   ::lstat(temp_path.c_str(), &status) == 0);
        const bool has_attributes =
            restore_attributes(temp_path, step.saved->before, read_attributes(temp_path, status));
        plan_.replace_inode(step.file, get_inode_key(status));
        // Earlier steps are to reach this copy, to give it more names or to change it where it has none.
        if (files_[step.file].removals > 1 || store_.find_path(step.file))
            store_.replace(step.file, temp_path);
        return has_attributes;
    }

    void restore_content(const UndoStep& step) {
        const SavedState& saved = *step.saved;
        const std::string marks = store_.get_directory().get_path() + "/rewinding";
        const std::optional<struct stat> status = stat_as_owner(step.path);
        if (!status || !is_same_file(status, step.file)) return skip_step(step, replaced_by_other);
        if (!plan_.has_step_begun() && is_externally_modified(step.file, *status))
            return skip_step(step, changed_by_other);
        if (in_use_since_kill_.contains(get_inode_key(*status)))
            return skip_step(step, "another process has it open, mapped or locked");

        const UniqueFd fd = open_as_owner(step.path, O_RDWR);
        if (!fd && is_same_time(status->st_mtim, saved.before.status.st_mtim))
            return;  // the guest failed too
        check_call(static_cast<bool>(fd));
        if (!plan_.has_step_begun()) {
            std::string description;
            check_call(describe_before_rewind(fd.get(), store_.get_data_fd(), saved, description));
            ::unlink(marks.c_str());  // ext4 flushes a file that is truncated and written again
            write_all(open_file(marks, O_WRONLY | O_CREAT, S_IRUSR | S_IWUSR).get(), description, marks);
            plan_.begin_step();
        } else if (!is_partly_rewound(fd.get(), store_.get_data_fd(), saved, read_file(marks))) {
            return skip_step(step, changed_by_other);
        }
        check_call(rewind_bytes(fd.get(), store_.get_data_fd(), saved));

        // Besides setting the mtime, a write clears set-id bits and capabilities.
        struct stat rewound{};
        check_call(::fstat(fd.get(), &rewound) == 0);
        const FileAttributes left{rewound, {}};
        FileAttributes target = left;
        target.status.st_mtim = saved.before.status.st_mtim;
        target.status.st_mode |= saved.before.status.st_mode & (S_ISUID | S_ISGID);
        for (const ExtendedAttribute& one : saved.before.extended)
            if (one.name == "security.capability") target.extended.push_back(one);
        check_call(restore_attributes(step.path, target, left));
    }

    void restore_metadata(const UndoStep& step) {
        const std::optional<struct stat> status = stat_if_unmodified(step.file, step.path);
        if (!status) return;
        const struct stat& before = step.saved->before.status;
        const struct stat& after = step.saved->after.status;
        const auto is_known = [&](auto field, unsigned mask) {
            const unsigned now = *status.*field & mask;
            return now == (before.*field & mask) || now == (after.*field & mask);
        };
        if (!is_known(&stat::st_mode, ACCESSPERMS | S_ISVTX) || !is_known(&stat::st_uid, ~0U) ||
            !is_known(&stat::st_gid, ~0U))
            return skip_step(step, changed_by_other);
        check_call(restore_attributes(step.path, step.saved->before, step.saved->after));
    }

    // If another process added or removed an entry, keep the new mtime, or caches would miss the change.
    void restore_directory_time(const UndoStep& step) {
        const std::optional<struct stat> status = stat_as_owner(step.path);
        const timespec& old_time = step.saved->before.status.st_mtim;
        if (!status || !is_same_file(status, step.file) || is_same_time(status->st_mtim, old_time) ||
            hash_listing(step.path) != step.saved->listing)
            return;
        FileAttributes target{*status, {}};
        target.status.st_mtim = old_time;
        check_call(restore_attributes(step.path, target, {*status, {}}));
    }

    CommittedPlan& plan_;
    JournalStore& store_;
    std::vector<FileProgress> files_;                                // beside the plan's
    std::unordered_map<std::string, std::string> conflict_reasons_;  // by path
    std::set<InodeKey> in_use_since_kill_;
    std::vector<UndoConflict> conflicts_;
    std::unordered_map<std::string, size_t> reported_;  // path -> index in conflicts_
};

}  // namespace

std::vector<UndoConflict> execute_undo_plan(CommittedPlan& plan, JournalStore& store,
                                            std::span<const UndoConflict> conflicts) {
    remove_store_index(store.get_directory().get_path());
    try {
        return Restorer(plan, store).run(conflicts);
    } catch (...) {
        store.get_directory().abandon();
        throw;
    }
}

}  // namespace reprise
