#include "detcore/fs/private_directory.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/file_tree.hpp"
#include "base/files.hpp"
#include "base/kept_files.hpp"
#include "base/paths.hpp"
#include "detcore/abi/types.hpp"

namespace reprise {
namespace {

constexpr std::string_view private_pattern = "/tmp/reprise.tXXXXXX";
static_assert(private_pattern.size() == guest_tmpdir.size());

std::string get_marker_directory() { return get_state_directory() + "/tmpdirs"; }

bool contains_matching_file(const std::string& path, const PrivateDirectory::FilePredicate& matches) {
    struct stat status{};
    if (::lstat(path.c_str(), &status) != 0) return false;
    if (!S_ISDIR(status.st_mode))
        return S_ISREG(status.st_mode) && status.st_size > 0 && matches(path, status);
    if ((status.st_mode & S_IRWXU) != S_IRWXU) ::chmod(path.c_str(), status.st_mode | S_IRWXU);
    return std::ranges::any_of(
        try_list_directory(path).value_or(std::vector<std::string>()),
        [&](const std::string& name) { return contains_matching_file(join_path(path, name), matches); });
}

// Returns where the directory is now, if it was kept.
std::optional<std::string> remove_or_keep(const std::string& directory,
                                          const PrivateDirectory::FilePredicate& must_keep) {
    if (::rmdir(directory.c_str()) == 0) return std::nullopt;
    if (!contains_matching_file(directory, must_keep)) {
        remove_tree(directory);
        return std::nullopt;
    }
    try {
        return keep_directory(directory);
    } catch (const Error& error) {
        return fmt::format("{} ({})", directory, error.what());
    }
}

}  // namespace

PrivateDirectory::PrivateDirectory() : path_(private_pattern) {
    const std::string markers = get_marker_directory();
    ::mkdir(markers.c_str(), S_IRWXU);
    if (::mkdtemp(path_.data()) == nullptr)
        fail_errno("cannot create the guest's temporary directory in /tmp");
    if (struct stat status{}; ::stat(path_.c_str(), &status) == 0)
        creation_time_ = to_file_time(status.st_mtim);
    // Without a marker, only the cleaning after a kill is lost.
    marker_path_ = markers + path_.substr(path_.rfind('/'));
    marker_.reset(::open(marker_path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    if (marker_ && (::flock(marker_.get(), LOCK_EX) != 0 || ::ftruncate(marker_.get(), 1) != 0))
        marker_.reset();
}

PrivateDirectory::~PrivateDirectory() {
    if (::rmdir(path_.c_str()) == 0 || errno == ENOENT) ::unlink(marker_path_.c_str());
}

std::optional<std::string> PrivateDirectory::dispose(const FilePredicate& must_keep) const {
    return remove_or_keep(path_, must_keep).transform([](const std::string& location) {
        return "the files that the command left in TMPDIR are kept in " + location;
    });
}

std::vector<std::string> PrivateDirectory::dispose_abandoned() {
    std::vector<std::string> messages;
    const std::string markers = get_marker_directory();
    for (const std::string& name : try_list_directory(markers).value_or(std::vector<std::string>())) {
        if (!matches_name(name)) continue;
        const std::string marker_path = join_path(markers, name);
        const UniqueFd marker = try_open_to_read(marker_path);
        if (!marker || ::flock(marker.get(), LOCK_EX | LOCK_NB) != 0) continue;
        // A run fills its marker once it holds the lock.
        struct stat status{};
        if (::fstat(marker.get(), &status) != 0 || status.st_size == 0) continue;
        const std::string directory = "/tmp/" + name;
        if (::lstat(directory.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
            status.st_uid == ::geteuid()) {
            if (const auto location = remove_or_keep(directory, [](const auto&...) { return true; }))
                messages.push_back("the files that an aborted run left in TMPDIR are kept in " + *location);
        }
        ::unlink(marker_path.c_str());
    }
    return messages;
}

bool PrivateDirectory::matches_name(std::string_view name) {
    const std::string_view pattern = private_pattern.substr(sizeof "/tmp");
    return name.size() == pattern.size() && name.starts_with(pattern.substr(0, pattern.find('X')));
}

}  // namespace reprise
