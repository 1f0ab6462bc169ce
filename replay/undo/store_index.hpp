// An append-only list of what a journal has saved. The plan reaches the disk only when the run ends, so after
// an earlier kill this is what maps the saved data to paths.
#pragma once

#include <optional>
#include <string>

#include "replay/undo/plan.hpp"

namespace reprise {

class StoreIndex {
public:
    StoreIndex() = default;  // for a sealed journal, which saves nothing more
    explicit StoreIndex(const std::string& journal_directory);

    // An empty `range` stands for a hard link in the journal. Throws an Error if the disk is full.
    void append_entry(FileId file, std::string_view path, const SavedRange& range = {});
    void remove_last_entry();

private:
    std::string path_;
    UniqueFd fd_;
    uint64_t size_ = 0;
    uint64_t last_entry_offset_ = 0;
};

// Call once the plan is committed. Otherwise a kill during the journal's removal could leave an index without
// a plan, which marks a run that was never undone.
void remove_store_index(const std::string& journal_directory);

// Rebuilds the indexed files in a new kept directory and returns that, or nothing if there are none.
std::optional<std::string> keep_indexed_files(const std::string& journal_directory);

}  // namespace reprise
