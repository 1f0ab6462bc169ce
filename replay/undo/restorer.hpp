// Reverts the steps of a committed plan. Each step checks the file first, and is idempotent across a kill.
#pragma once

#include "replay/undo/journal.hpp"
#include "replay/undo/store.hpp"

namespace reprise {

// On a full or failing disk it throws an Error, and leaves the journal for a later invocation.
// `conflicts` supplies the reasons for the paths that are known to be left alone.
std::vector<UndoConflict> execute_undo_plan(CommittedPlan& plan, JournalStore& store,
                                            std::span<const UndoConflict> conflicts = {});

}  // namespace reprise
