// Undo skips files that other processes wrote. This backs up each just before the next run destroys it.
#pragma once

#include <unordered_set>
#include <vector>

#include "base/file_tree.hpp"
#include "replay/undo/journal.hpp"

namespace reprise {

class ConflictBackup : public RunObserver {
public:
    // Guards the files at or below the paths in `conflicts`, and appends the location of each backup to it.
    explicit ConflictBackup(std::vector<UndoConflict>& conflicts);

    Subscriptions get_subscriptions() const override {
        return {.changes = !guarded_.empty(), .allows_deferred = true};
    }

    // Throws an Error if there is no space for a copy.
    ByteRange before_change(const PendingChange& change) override;

private:
    std::vector<UndoConflict>& conflicts_;
    std::unordered_set<InodeKey, InodeKey::Hash> guarded_;
};

}  // namespace reprise
