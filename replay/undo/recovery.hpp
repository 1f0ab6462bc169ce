// Crash recovery: completes the undo and write-back of invocations that were killed or failed.
#pragma once

#include <string>
#include <vector>

#include "replay/undo/journal.hpp"

namespace reprise {

struct RecoveryResult {
    size_t finished = 0;  // interrupted undos that were completed
    // undos still incomplete; if any, no snapshot was written back, since they may affect one
    size_t unfinished = 0;
    std::vector<UndoConflict> undo_conflicts;
    std::vector<std::string> kept_notes;  // each names where data of a killed run is kept
    std::vector<std::string> snapshot_notes;
};

// Finishes undos, writes snapshots back, and keeps what may be an only copy. It costs four directory
// listings when there is nothing to do.
RecoveryResult recover();

}  // namespace reprise
