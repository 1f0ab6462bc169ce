#include "replay/undo/owner_access.hpp"

#include <fcntl.h>

#include "base/file_tree.hpp"
#include "base/files.hpp"
#include "base/path_walker.hpp"
#include "base/paths.hpp"

namespace reprise {

OwnerAccess::OwnerAccess(std::string_view path) {
    for (size_t end = 0; end < path.size();) {
        end = std::min(path.find('/', end + 1), path.size());
        UniqueFd fd(::open(std::string(path.substr(0, end)).c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
        struct stat status{};
        if (!fd || ::fstat(fd.get(), &status) != 0) return;
        mode_t needed = S_ISDIR(status.st_mode) ? S_IXUSR : 0;
        if (end == path.size()) needed |= S_IRUSR | S_IWUSR;
        if (S_ISLNK(status.st_mode) || status.st_uid != ::geteuid() || (status.st_mode & needed) == needed)
            continue;
        if (::chmod(get_self_fd_path(fd.get()).c_str(), status.st_mode | needed) == 0)
            original_modes_.emplace_back(std::move(fd), status.st_mode);
    }
}

OwnerAccess::~OwnerAccess() {
    const int cause = errno;
    for (const auto& [fd, mode] : original_modes_) ::chmod(get_self_fd_path(fd.get()).c_str(), mode);
    errno = cause;
}

std::optional<struct stat> stat_as_owner(const std::string& path) {
    struct stat status{};
    const int flags = is_descriptor_path(path) ? 0 : AT_SYMLINK_NOFOLLOW;
    if (!retry_as_owner(get_parent_path(path),
                        [&] { return ::fstatat(AT_FDCWD, path.c_str(), &status, flags) == 0; }))
        return std::nullopt;
    return status;
}

UniqueFd open_as_owner(const std::string& path, int flags) {
    flags |= O_CLOEXEC | O_NONBLOCK | (is_descriptor_path(path) ? 0 : O_NOFOLLOW);
    return retry_as_owner(path, [&] { return UniqueFd(::open(path.c_str(), flags)); });
}

std::vector<TreeEntry> list_tree_as_owner(const std::string& path) {
    std::vector<TreeEntry> tree;
    const auto add = [&](std::string suffix) {
        if (const auto status = stat_as_owner(path + suffix)) tree.push_back({std::move(suffix), *status});
    };
    add("");
    // NOLINTNEXTLINE(modernize-loop-convert): the tree grows meanwhile
    for (size_t next = 0; next < tree.size(); ++next) {
        if (!S_ISDIR(tree[next].status.st_mode)) continue;
        const std::string suffix = tree[next].suffix;
        const std::string directory = path + suffix;
        if (const auto names = retry_as_owner(directory, [&] { return try_list_directory(directory); }))
            for (const std::string& name : *names) add(std::string(suffix).append("/").append(name));
    }
    return tree;
}

std::optional<std::string> resolve_creation_path(std::string path) {
    for (int followed = 0; followed <= max_symlinks; ++followed) {
        const std::optional<struct stat> status = stat_as_owner(path);
        if (!status) return errno == ENOENT ? std::optional(std::move(path)) : std::nullopt;
        const std::optional<std::string> target =
            S_ISLNK(status->st_mode) ? try_read_link(path) : std::nullopt;
        if (!target) break;
        path = normalize_path(target->starts_with('/') ? *target : join_path(get_parent_path(path), *target));
    }
    return std::nullopt;
}

}  // namespace reprise
