// Runs crash recovery before a run, and reports undo conflicts.
#pragma once

#include <vector>

#include "replay/undo/journal.hpp"

namespace reprise {

void print_undo_conflicts(const std::vector<UndoConflict>& paths);

// Finishes their undos and snapshots, and removes what they left in the state directory. Silent if there is
// nothing to finish. False if an undo cannot be finished yet.
bool recover_killed_invocations();

}  // namespace reprise
