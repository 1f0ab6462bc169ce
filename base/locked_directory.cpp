#include "base/locked_directory.hpp"

#include <sys/file.h>

#include <cstdlib>

#include "base/error.hpp"
#include "base/file_tree.hpp"
#include "base/files.hpp"
#include "base/kept_files.hpp"
#include "base/paths.hpp"

namespace reprise {
namespace {

// The user may have chosen a state directory that has `drafts` or `snapshots` of their own.
constexpr std::string_view locked_directory_prefix = "reprise-";

// Empty if another process holds the directory, or has just removed it.
UniqueFd try_lock_directory(const std::string& path) {
    UniqueFd fd(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (!fd || ::flock(fd.get(), LOCK_EX | LOCK_NB) != 0 || ::access(path.c_str(), F_OK) != 0) return {};
    return fd;
}

std::string get_parent_directory(std::string_view kind, Storage storage) {
    return join_path(storage == Storage::persistent ? get_persistent_directory() : get_state_directory(),
                     kind);
}

}  // namespace

LockedDirectory::LockedDirectory(std::string_view kind, Storage storage) {
    const std::string parent = get_parent_directory(kind, storage);
    const bool has_parent = ::mkdir(parent.c_str(), S_IRWXU) == 0 || errno == EEXIST;
    // Until it is locked, another invocation may take a new directory for an abandoned one.
    constexpr int attempts = 16;
    for (int attempt = 0; has_parent && attempt < attempts && !lock_; ++attempt) {
        path_ = join_path(parent, locked_directory_prefix) + "XXXXXX";
        if (::mkdtemp(path_.data()) == nullptr) break;
        lock_ = try_lock_directory(path_);
    }
    if (!lock_)
        fail_errno("cannot create a directory in {} (set REPRISE_STATE_DIR to use another directory)",
                   parent);
}

LockedDirectory::~LockedDirectory() {
    if (lock_) remove_tree(path_);
}

std::vector<LockedDirectory> LockedDirectory::claim_abandoned(std::string_view kind, Storage storage) {
    const std::string parent = get_parent_directory(kind, storage);
    std::vector<LockedDirectory> directories;
    for (const std::string& name : try_list_directory(parent).value_or(std::vector<std::string>())) {
        if (!name.starts_with(locked_directory_prefix)) continue;
        std::string path = join_path(parent, name);
        if (UniqueFd lock = try_lock_directory(path))
            directories.push_back({std::move(path), std::move(lock)});
    }
    return directories;
}

}  // namespace reprise
