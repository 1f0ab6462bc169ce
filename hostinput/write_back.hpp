// Applies the changes in a snapshot's copy to its original. Safe to rerun after a kill.
#pragma once

#include <string>
#include <vector>

#include "hostinput/snapshot_manifest.hpp"

namespace reprise {

// An abandoned copy may have lost files to a /tmp cleaner rather than to the guest.
enum class RemovalPolicy : bool { skip, apply };

struct WriteBackRequest {
    const SnapshotManifest& manifest;
    std::string copy;
    std::string suffix;  // of a version that is put beside its original
    RemovalPolicy removals;
};

struct WriteBackResult {
    bool changed_origin = false;
    std::vector<std::string> notes;  // a sentence for each path that is not as in the copy
};

// If a change cannot be written anywhere near its original, the copy moves to the kept files. Throws an
// Error if even that fails.
WriteBackResult write_back(const WriteBackRequest& request);

}  // namespace reprise
