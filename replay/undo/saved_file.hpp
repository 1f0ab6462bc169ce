// Makes files out of what a journal has saved.
#pragma once

#include <optional>
#include <string>

#include "replay/undo/store.hpp"

namespace reprise {

// Creates `path` with the saved type, size and bytes, accessible only to its owner. Returns false with errno
// set on error.
bool make_saved_file(const JournalStore& store, const SavedState& saved, const std::string& path);

// For a skipped `step`: the data it destroyed may survive only in guest outputs, which undo removes. Returns
// the backup's path, if any. Throws an Error if the disk is full.
std::optional<std::string> back_up_destroyed_file(const JournalStore& store, const UndoStep& step);

}  // namespace reprise
