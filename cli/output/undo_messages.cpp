#include "cli/output/undo_messages.hpp"

#include "base/kept_files.hpp"
#include "base/text.hpp"
#include "cli/output/exit_status.hpp"
#include "replay/undo/recovery.hpp"
#include "replay/verify/log_pair.hpp"

namespace reprise {

void print_undo_conflicts(const std::vector<UndoConflict>& paths) {
    constexpr size_t max_named = 10;
    for (size_t i = 0; i < std::min(paths.size(), max_named); ++i)
        print_message(
            fmt::format("{} was not restored: {}", escape_line(paths[i].path), escape_line(paths[i].reason)));
    if (paths.size() > max_named)
        print_message(fmt::format("{} more paths were not restored; their backups are in {}/kept",
                                  paths.size() - max_named, get_persistent_directory()));
}

bool recover_killed_invocations() {
    remove_abandoned_logs();
    const RecoveryResult recovery = recover();
    if (recovery.finished > 0) print_message("completed the interrupted undo of a killed invocation");
    print_undo_conflicts(recovery.undo_conflicts);
    for (const std::string& note : recovery.kept_notes) print_message(escape_line(note));
    for (const std::string& note : recovery.snapshot_notes) print_message(escape_line(note));
    return recovery.unfinished == 0;
}

}  // namespace reprise
