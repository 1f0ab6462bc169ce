#include "detcore/fs/pending_change.hpp"

#include "base/files.hpp"
#include "detcore/abi/inode_table.hpp"
#include "detcore/fs/path_map.hpp"

namespace reprise {
namespace {

// The kernel's canonical path for `access_path`; `access_path` itself if the file is unlinked.
std::optional<std::string> get_canonical_path(const std::string& access_path) {
    const UniqueFd file(::open(access_path.c_str(), O_PATH | O_CLOEXEC));
    if (!file) return std::nullopt;
    const std::optional<std::string> name = try_read_link(get_self_fd_path(file.get()));
    const bool is_deleted = !name || (name->ends_with(" (deleted)") && ::access(name->c_str(), F_OK) != 0);
    return is_deleted ? access_path : name;
}

// The same for a file that need not exist. Nothing if its directory does not either.
std::optional<std::string> resolve_host_path(std::string access_path, bool follow_symlink) {
    for (int links = 0; links < PathTranslator::max_links; links++) {
        while (access_path.size() > 1 && access_path.ends_with('/')) access_path.pop_back();
        const size_t slash = access_path.rfind('/');
        const std::string last = access_path.substr(slash + 1);
        if (follow_symlink || last == "." || last == "..")
            if (auto existing = get_canonical_path(access_path)) return existing;
        const std::optional<std::string> directory = get_canonical_path(access_path.substr(0, slash + 1));
        if (!directory) break;
        const std::string prefix = *directory == "/" ? "/" : *directory + "/";
        // A file can be made through a dangling link.
        const std::optional<std::string> target = follow_symlink ? try_read_link(access_path) : std::nullopt;
        if (!target) return prefix + last;
        access_path = target->starts_with('/') ? *target : prefix + *target;
    }
    return std::nullopt;
}

// Observers need paths, and the kernel reports none beyond PATH_MAX. The guest may still change files that it
// created there, as configure scripts do to test getcwd.
void refuse_if_too_deep(SharedState& shared, const std::string& access_path, const std::string& name) {
    if (name.size() < PATH_MAX && !is_within(name, "/proc")) return;
    const UniqueFd file(::open(access_path.c_str(), O_PATH | O_CLOEXEC));
    FileStatus status{};
    if (::statx(file.get(), "", AT_EMPTY_PATH, status_fields, &status) != 0 ||
        try_read_link(get_self_fd_path(file.get())))
        return;
    if (const Inode* inode = find_or_add_inode(shared.inodes, status);
        inode != nullptr && !inode->guest_created)
        throw RunEnded{ExitReason::refused,
                       "the guest was about to change a file whose path is longer than 4095 bytes, which "
                       "Reprise cannot track"};
}

}  // namespace

std::string get_access_path(const Thread& thread, uint64_t base, std::string_view name) {
    if (name.starts_with('/')) return std::string(name);
    return get_proc_fd_path(thread, Fd{static_cast<int>(base)}).append(name.empty() ? "" : "/").append(name);
}

std::optional<PendingChange> resolve_pending_change(const Thread& thread, const Upcall& upcall) {
    const auto [kind_word, base, base2, offset, size, follow_symlink] = upcall.args;
    const auto kind =
        static_cast<ChangeKind>(std::min(kind_word, static_cast<uint64_t>(ChangeKind::metadata)));
    const auto resolve = [&](uint64_t directory, std::string_view guest_path, bool follows_last) {
        const std::string access_path = get_access_path(thread, directory, guest_path);
        std::optional<std::string> name = resolve_host_path(access_path, follows_last || guest_path.empty());
        if (name && kind != ChangeKind::create) refuse_if_too_deep(thread.shared, access_path, *name);
        return name;
    };
    const std::optional<std::string> path = resolve(base, upcall.path.view(), follow_symlink != 0);
    const std::optional<std::string> path2 =
        has_two_paths(kind) ? resolve(base2, upcall.path2.view(), false) : "";
    if (!path || !path2) return std::nullopt;
    return PendingChange{kind, *path, *path2, offset, size};
}

}  // namespace reprise
