// A working directory in the state directory. Its flock distinguishes a live one from one left by a killed
// invocation.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/unique_fd.hpp"

namespace reprise {

// `persistent` is for a directory that can hold the only copy of a user's data.
enum class Storage : bool { temporary, persistent };

class LockedDirectory {
public:
    // Makes a new directory below `kind` in the state directory or the persistent directory.
    explicit LockedDirectory(std::string_view kind, Storage storage = Storage::temporary);
    LockedDirectory(LockedDirectory&&) = default;
    ~LockedDirectory();  // removes it with all that it holds

    // Takes over the directories of that kind whose owners are gone.
    static std::vector<LockedDirectory> claim_abandoned(std::string_view kind,
                                                        Storage storage = Storage::temporary);

    const std::string& get_path() const { return path_; }
    std::string get_name() const { return path_.substr(path_.rfind('/') + 1); }  // reprise-XXXXXX

    // Leaves it on disk, as an abandoned directory.
    void abandon() { lock_.reset(); }

private:
    LockedDirectory(std::string path, UniqueFd lock) : path_(std::move(path)), lock_(std::move(lock)) {}

    std::string path_;
    UniqueFd lock_;
};

}  // namespace reprise
