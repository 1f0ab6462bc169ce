// Restores a file's saved bytes in place, so that after a kill, writes by other processes can be detected.
#pragma once

#include "replay/undo/plan.hpp"

namespace reprise {

// All are false, with errno set, on an error. `store` is the descriptor of the saved bytes.

// Describes the file as the guest left it: its size and mtime, and a digest of each page that will change.
bool describe_before_rewind(int fd, int store, const SavedState& saved, std::string& description);

bool rewind_bytes(int fd, int store, const SavedState& saved);

// Call once the saved ranges have their old content. The guest sees whether a file is sparse.
void restore_holes(int fd, const SavedState& saved);

// Whether the file is consistent with an interrupted rewind: every page matches the saved bytes or
// `description`.
bool is_partly_rewound(int fd, int store, const SavedState& saved, std::string_view description);

}  // namespace reprise
