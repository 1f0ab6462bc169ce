// The recorder's check, after the run, for files that an undo must not roll back.
#include <ranges>

#include "base/files_in_use.hpp"
#include "replay/undo/owner_access.hpp"
#include "replay/undo/recorder.hpp"

namespace reprise {

const std::vector<UndoConflict>& UndoJournal::Recorder::find_conflicts() {
    if (conflicts_) return *conflicts_;
    resolve_pending();
    writers_.read_events();

    // Restoring a removed name or a directory's mtime changes no file that another process can be using.
    using enum UndoStep::Kind;
    std::map<InodeKey, const UndoStep*> last_steps;
    for (const UndoStep& step : plan_.steps) {
        if (step.kind == none || step.kind == removed || step.kind == entries) continue;
        last_steps[plan_.files[step.file].inode] = &step;
        if (step.kind == exchanged) last_steps[plan_.files[step.other].inode] = &step;
    }
    last_steps.erase(InodeKey{});  // files that no longer exist
    const std::set<InodeKey> in_use =
        find_files_in_use(std::views::keys(last_steps) | std::ranges::to<std::set>());

    conflicts_.emplace();
    for (const auto& [inode, step] : last_steps) {
        const auto id = by_inode_.find(inode);
        if (id == by_inode_.end()) continue;
        PlannedFile& file = plan_.files[id->second];
        const Tracked& tracked = tracked_[id->second];
        if (tracked.writes && writers_.get_close_count(inode) > write_tracker_.get_write_open_count(inode))
            file.externally_modified = 1;

        const std::string& path = step->path2.empty() || step->file != id->second ? step->path : step->path2;
        const std::optional<struct stat> status = stat_as_owner(path);
        const bool is_present = status && get_inode_key(*status) == inode;
        if (is_present && !S_ISREG(status->st_mode)) continue;
        if (in_use.contains(inode)) {
            file.externally_modified = 1;
            conflicts_->push_back({path, "another process has it open, mapped or locked"});
        } else if (is_present && (tracked.writes || tracked.guest_made) &&
                   (file.externally_modified != 0 ||
                    !get_write_bounds(id->second).is_consistent_with(*status))) {
            conflicts_->push_back({path, "another process changed it"});
        }
    }
    std::ranges::sort(*conflicts_, {}, &UndoConflict::path);
    return *conflicts_;
}

WriteBounds UndoJournal::Recorder::get_write_bounds(FileId file) const {
    return write_tracker_.get_bounds(plan_.files[file].inode, plan_.files[file].bounds,
                                     tracked_[file].guest_made);
}

}  // namespace reprise
