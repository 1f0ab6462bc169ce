#include "replay/undo/recovery.hpp"

#include <sys/file.h>

#include "base/files.hpp"
#include "base/kept_files.hpp"
#include "detcore/fs/private_directory.hpp"
#include "hostinput/snapshot.hpp"
#include "replay/undo/restorer.hpp"

namespace reprise {
namespace {

void finish_undo_in(LockedDirectory& directory, RecoveryResult& recovery) {
    const std::string path = directory.get_path();
    try {
        std::optional<CommittedPlan> plan = CommittedPlan::open(path);
        if (!plan) {
            if (const std::optional<std::string> directory = keep_indexed_files(path))
                recovery.kept_notes.push_back(
                    "a killed run was not undone; the files that it overwrote or removed are kept in " +
                    *directory);
            return;
        }
        if (plan->get_steps_left() == 0) return;
        JournalStore store(std::move(directory));
        for (UndoConflict& conflict : execute_undo_plan(*plan, store))
            recovery.undo_conflicts.push_back(std::move(conflict));
        ++recovery.finished;
    } catch (const std::exception& error) {
        directory.abandon();  // it may hold the only copy of a file
        recovery.undo_conflicts.push_back({path, error.what()});
        ++recovery.unfinished;
    }
}

}  // namespace

RecoveryResult recover() {
    // One invocation at a time, so that none goes on to files that another has half undone.
    const UniqueFd lock_fd = open_file(get_persistent_directory(), O_RDONLY | O_DIRECTORY);
    ::flock(lock_fd.get(), LOCK_EX);

    RecoveryResult recovery;
    for (LockedDirectory& directory :
         LockedDirectory::claim_abandoned(JournalStore::kind, Storage::persistent))
        finish_undo_in(directory, recovery);
    recovery.kept_notes.append_range(PrivateDirectory::dispose_abandoned());
    recovery.kept_notes.append_range(keep_abandoned_output_backups());
    if (recovery.unfinished == 0) recovery.snapshot_notes = write_back_abandoned_snapshots();
    return recovery;
}

}  // namespace reprise
