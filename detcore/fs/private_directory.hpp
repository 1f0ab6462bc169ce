// The host directory behind the guest's TMPDIR, made for one run and removed or kept after it.
#pragma once

#include <sys/stat.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/file_tree.hpp"
#include "base/unique_fd.hpp"

namespace reprise {

class PrivateDirectory {
public:
    using FilePredicate = std::function<bool(const std::string& path, const struct stat& status)>;

    PrivateDirectory();
    PrivateDirectory(const PrivateDirectory&) = delete;
    PrivateDirectory& operator=(const PrivateDirectory&) = delete;
    ~PrivateDirectory();  // without dispose(), it leaves a non-empty directory to dispose_abandoned()

    // Removes the directory, unless `must_keep` holds for a non-empty regular file in it. Then it moves the
    // directory to the kept files, and returns a message that says where.
    std::optional<std::string> dispose(const FilePredicate& must_keep) const;

    // The same for those of killed runs, keeping every one that holds data.
    static std::vector<std::string> dispose_abandoned();

    const std::string& get_path() const { return path_; }
    FileTime get_creation_time() const { return creation_time_; }

    // Whether a name in /tmp is that of some run's private directory.
    static bool matches_name(std::string_view name);

private:
    std::string path_;
    FileTime creation_time_ = 0;  // by the clock that stamps files
    std::string marker_path_;
    UniqueFd marker_;  // locked while the run lives
};

}  // namespace reprise
