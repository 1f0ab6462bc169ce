// Where a journal keeps the bytes that were overwritten and the files that were removed.
#pragma once

#include <map>

#include "base/locked_directory.hpp"
#include "detcore/api/run_observer.hpp"
#include "replay/undo/plan.hpp"
#include "replay/undo/store_index.hpp"

namespace reprise {

class JournalStore {
public:
    static constexpr std::string_view kind = "journals";

    JournalStore();
    explicit JournalStore(LockedDirectory abandoned);

    LockedDirectory& get_directory() { return directory_; }
    int get_data_fd() const { return bytes_.get(); }

    // Throws an Error that names `path` if the file system is full.
    SavedRange save(FileId file, int fd, ByteRange range, std::string_view path);
    void discard_last(const SavedRange& range);

    // Keeps the file itself by a hard link, which needs it to be on the journal's file system.
    bool link(FileId file, const std::string& path) const;

    // The same for a file that the guest is about to remove, which is indexed like saved bytes.
    bool save_by_link(FileId file, const std::string& path);

    // Keeps the file open by a descriptor, which is invisible to the guest but lost on a kill. It can be
    // relinked while it has another link. Fails if too many are open.
    bool hold_open(FileId file, const std::string& path);
    void link_held();

    // Links or holds `copy` instead of the file.
    void replace(FileId file, const std::string& copy);

    // A path that leads to the file, if it is linked or held.
    std::optional<std::string> find_path(FileId file) const;

private:
    std::string get_data_path() const { return directory_.get_path() + "/bytes"; }
    std::string get_link_path(FileId file) const;

    LockedDirectory directory_;
    UniqueFd bytes_;
    StoreIndex index_;
    uint64_t size_ = 0;
    std::map<FileId, UniqueFd> held_;
};

// Follows `from` only if it is a descriptor's path.
bool make_hard_link(const std::string& from, const std::string& to);

}  // namespace reprise
