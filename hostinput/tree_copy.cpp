#include "hostinput/tree_copy.hpp"

#include <array>
#include <map>

#include "base/error.hpp"
#include "base/file_tree.hpp"
#include "base/files.hpp"
#include "base/kept_files.hpp"
#include "hostinput/identity.hpp"
#include "hostinput/rules.hpp"

namespace reprise {
namespace {

void check_copying(bool done, const std::string& from, const std::string& to) {
    if (!done) fail_errno("cannot copy {} to {}", from, to);
}

// Starts again if the file is written meanwhile. Leaves in `status` the version that was copied.
void copy_file_consistently(const std::string& from, const std::string& to, struct stat& status) {
    constexpr int attempts = 8;
    const UniqueFd source = open_file(from, O_RDONLY | O_NONBLOCK | O_NOFOLLOW);
    for (int attempt = 0; attempt < attempts; ++attempt) {
        const UniqueFd copy = open_file(to, O_WRONLY | O_CREAT | O_TRUNC, S_IRUSR | S_IWUSR);
        struct stat after{};
        check_copying(::fstat(source.get(), &status) == 0 && ::ftruncate(copy.get(), status.st_size) == 0 &&
                          copy_bytes(source.get(), 0, copy.get(), 0, static_cast<uint64_t>(status.st_size)) &&
                          ::fstat(source.get(), &after) == 0,
                      from, to);
        if (identity_of(after) == identity_of(status)) return;
    }
    fail("cannot copy {}: it keeps changing", from);
}

bool copy_attributes(const struct stat& status, const std::string& to) {
    // Only root can preserve the owner. Otherwise a set-id bit would grant our own identity.
    const bool same_owner = ::lchown(to.c_str(), status.st_uid, status.st_gid) == 0;
    const mode_t kept_bits = same_owner ? ALLPERMS : ACCESSPERMS | S_ISVTX;
    const std::array times{status.st_atim, status.st_mtim};
    return (S_ISLNK(status.st_mode) || ::chmod(to.c_str(), status.st_mode & kept_bits) == 0) &&
           ::utimensat(AT_FDCWD, to.c_str(), times.data(), AT_SYMLINK_NOFOLLOW) == 0;
}

class TreeCopier {
public:
    TreeCopier(const std::string& root, const OnCopied& on_copied) : root_(root), on_copied_(on_copied) {}

    void copy(const std::string& from, const std::string& to) {
        struct stat status{};
        if (::lstat(from.c_str(), &status) != 0) return check_copying(errno == ENOENT, from, to);
        const bool has_other_names = !S_ISDIR(status.st_mode) && status.st_nlink > 1;
        const std::string& first =
            has_other_names ? first_copies_.emplace(get_inode_key(status), to).first->second : to;
        check_copying(first != to ? ::link(first.c_str(), to.c_str()) == 0
                                  : copy_content(from, to, status) && copy_attributes(status, to),
                      from, to);
        if (on_copied_) on_copied_(to, status);
    }

private:
    bool copy_content(const std::string& from, const std::string& to, struct stat& status) {
        if (S_ISDIR(status.st_mode)) return copy_directory(from, to);
        if (S_ISLNK(status.st_mode)) {
            const std::optional<std::string> target = try_read_link(from);
            return target && ::symlink(target->c_str(), to.c_str()) == 0;
        }
        if (!S_ISREG(status.st_mode)) return ::mknod(to.c_str(), status.st_mode, status.st_rdev) == 0;
        copy_file_consistently(from, to, status);
        return true;
    }

    bool copy_directory(const std::string& from, const std::string& to) {
        const auto names = try_list_directory(from);
        if (!names || ::mkdir(to.c_str(), S_IRWXU) != 0) return false;
        for (const std::string& name : *names) {
            const std::string entry = join_path(from, name);
            if (entry != get_state_directory() && entry != get_persistent_directory() && entry != root_)
                copy(entry, join_path(to, name));
        }
        return true;
    }

    const std::string& root_;  // of the copy
    const OnCopied& on_copied_;
    std::map<InodeKey, std::string> first_copies_;
};

}  // namespace

void copy_tree(const std::string& from, const std::string& to, const OnCopied& on_copied) {
    TreeCopier(to, on_copied).copy(from, to);
}

}  // namespace reprise
