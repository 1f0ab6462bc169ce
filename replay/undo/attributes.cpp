#include "replay/undo/attributes.hpp"

#include <linux/limits.h>
#include <sys/xattr.h>
#include <xxhash.h>

#include <algorithm>
#include <array>

#include "base/file_tree.hpp"
#include "replay/undo/owner_access.hpp"

namespace reprise {

FileAttributes read_attributes(const std::string& path, const struct stat& status) {
    const auto list = S_ISLNK(status.st_mode) ? ::llistxattr : ::listxattr;
    const auto get = S_ISLNK(status.st_mode) ? ::lgetxattr : ::getxattr;
    FileAttributes attributes{status, {}};
    ssize_t size = 0;
    if (!retry_as_owner(path, [&] { return (size = list(path.c_str(), nullptr, 0)) >= 0; }) || size == 0)
        return attributes;

    std::string names(XATTR_LIST_MAX, '\0');
    std::string value(XATTR_SIZE_MAX, '\0');
    retry_as_owner(path, [&] { return list(path.c_str(), names.data(), names.size()) >= 0; });
    for (const char* name = names.c_str(); name < names.data() + names.size() && *name != '\0';
         name += std::string_view(name).size() + 1)
        if (retry_as_owner(path,
                           [&] { return (size = get(path.c_str(), name, value.data(), value.size())) >= 0; }))
            attributes.extended.push_back({name, value.substr(0, static_cast<size_t>(size))});
    return attributes;
}

bool restore_attributes(const std::string& path, const FileAttributes& target,
                        const FileAttributes& current) {
    const char* name = path.c_str();
    const struct stat& to = target.status;
    const struct stat& from = current.status;
    const bool symlink = S_ISLNK(to.st_mode);
    const int flags = symlink ? AT_SYMLINK_NOFOLLOW : 0;
    int saved_errno = 0;
    const auto attempt = [&](int result, int ignored_errno = 0) {
        if (result != 0 && errno != ignored_errno) saved_errno = errno;
    };

    // In this order: a new owner clears set-id bits and capabilities, and an access list sets the mode.
    const bool new_owner = to.st_uid != from.st_uid || to.st_gid != from.st_gid;
    if (new_owner) attempt(::fchownat(AT_FDCWD, name, to.st_uid, to.st_gid, flags));
    for (const ExtendedAttribute& attribute : current.extended)
        if (std::ranges::count(target.extended, attribute.name, &ExtendedAttribute::name) == 0)
            attempt((symlink ? ::lremovexattr : ::removexattr)(name, attribute.name.c_str()), ENODATA);
    for (const ExtendedAttribute& attribute : target.extended)
        if (std::ranges::count(current.extended, attribute) == 0)
            attempt((symlink ? ::lsetxattr : ::setxattr)(name, attribute.name.c_str(), attribute.value.data(),
                                                         attribute.value.size(), 0));
    if (!symlink && (new_owner || to.st_mode != from.st_mode)) {
        // A set-id bit must not pass to another owner.
        attempt(::chmod(name, to.st_mode & (new_owner && saved_errno != 0 ? ACCESSPERMS : ALLPERMS)));
    }

    const auto restored = [](const timespec& old_time, const timespec& new_time) {
        return is_same_time(old_time, new_time) ? timespec{0, UTIME_OMIT} : old_time;
    };
    const std::array times{restored(to.st_atim, from.st_atim), restored(to.st_mtim, from.st_mtim)};
    attempt(::utimensat(AT_FDCWD, name, times.data(), flags), EPERM);
    errno = saved_errno;
    return saved_errno == 0;
}

std::optional<uint64_t> hash_listing(const std::string& directory) {
    const auto names = retry_as_owner(directory, [&] { return try_list_directory(directory); });
    if (!names) return std::nullopt;
    uint64_t sum = 0;
    for (const std::string& name : *names) sum += XXH3_64bits(name.data(), name.size());
    return sum;
}

}  // namespace reprise
