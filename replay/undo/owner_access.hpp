// Temporary access to files whose owner, the guest, has removed its own permissions.
#pragma once

#include <sys/stat.h>

#include <cerrno>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/unique_fd.hpp"

namespace reprise {

// While it lives, the owner may search the directories above a path, and read and change the path itself.
class OwnerAccess {
public:
    explicit OwnerAccess(std::string_view path);
    OwnerAccess(const OwnerAccess&) = delete;
    OwnerAccess& operator=(const OwnerAccess&) = delete;
    ~OwnerAccess();  // keeps errno

private:
    std::vector<std::pair<UniqueFd, mode_t>> original_modes_;
};

// Calls `attempt`, whose result is false with errno set on failure, and once more if access was denied.
template <typename Attempt>
auto retry_as_owner(std::string_view path, const Attempt& attempt) {
    auto result = attempt();
    if (result || errno != EACCES) return result;
    const OwnerAccess access(path);
    return attempt();
}

// Paths such as /proc/PID/fd/N, the only symlinks that stat_as_owner and open_as_owner follow.
inline bool is_descriptor_path(std::string_view path) { return path.starts_with("/proc/"); }

std::optional<struct stat> stat_as_owner(const std::string& path);
UniqueFd open_as_owner(const std::string& path, int flags);

// What is at `path` and below it, each directory ahead of its contents.
struct TreeEntry {
    std::string suffix;  // after `path`
    struct stat status;
};
std::vector<TreeEntry> list_tree_as_owner(const std::string& path);

// The name that creating `path` makes: opening a dangling symlink creates its target. Empty if it exists.
std::optional<std::string> resolve_creation_path(std::string path);

}  // namespace reprise
