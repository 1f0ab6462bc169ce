#include "base/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <filesystem>

#include "base/error.hpp"

namespace reprise {

UniqueFd open_file(const std::string& path, int flags, mode_t mode) {
    UniqueFd fd(::open(path.c_str(), flags | O_CLOEXEC, mode));
    if (!fd) fail_errno("cannot open {}", path);
    return fd;
}

std::optional<std::string> try_read_file(const std::string& path) {
    const UniqueFd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!fd) return std::nullopt;
    std::string content;
    std::array<char, 65536> chunk;
    for (;;) {
        const ssize_t size = ::read(fd.get(), chunk.data(), chunk.size());
        if (size == 0) return content;
        if (size > 0) content.append(chunk.data(), static_cast<size_t>(size));
        if (size < 0 && errno != EINTR) return std::nullopt;
    }
}

UniqueFd try_open_to_read(const std::string& path) {
    return UniqueFd(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
}

std::string read_file(const std::string& path) {
    std::optional<std::string> content = try_read_file(path);
    if (!content) fail_errno("cannot read {}", path);
    return std::move(*content);
}

std::optional<std::string> try_read_link(const std::string& path) {
    std::array<char, PATH_MAX> target;
    const ssize_t size = ::readlink(path.c_str(), target.data(), target.size());
    if (size < 0) return std::nullopt;
    return std::string(target.data(), static_cast<size_t>(size));
}

void write_all(int fd, std::string_view bytes, std::string_view name) {
    while (!bytes.empty()) {
        const ssize_t size = ::write(fd, bytes.data(), bytes.size());
        if (size < 0 && errno != EINTR) fail_errno("cannot write {}", name);
        if (size > 0) bytes.remove_prefix(static_cast<size_t>(size));
    }
}

void create_parent_directories(const std::string& path) {
    std::error_code ignored;  // writing the file reports the failure
    std::filesystem::create_directories(std::filesystem::path(path).parent_path(), ignored);
}

void replace_file(const std::string& path, std::string_view bytes, mode_t mode) {
    struct stat status{};
    if (::lstat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
        write_all(open_file(path, O_WRONLY | O_CREAT | O_TRUNC, mode).get(), bytes, path);
        return;
    }
    const std::string temporary_path = fmt::format("{}.{}.tmp", path, ::gettid());
    const UniqueFd fd(
        ::open(temporary_path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, mode));
    if (!fd) fail_errno("cannot write {}", path);
    try {
        write_all(fd.get(), bytes, path);
        if (::rename(temporary_path.c_str(), path.c_str()) != 0) fail_errno("cannot replace {}", path);
    } catch (const Error&) {
        ::unlink(temporary_path.c_str());
        throw;
    }
}

const std::string& get_state_directory() {
    static const std::string directory = [] {
        const char* configured = std::getenv("REPRISE_STATE_DIR");
        const std::string path =
            configured != nullptr ? configured : fmt::format("/tmp/reprise-{}", ::geteuid());
        if (::mkdir(path.c_str(), 0700) != 0 && errno != EEXIST)
            fail_errno(
                "cannot create the state directory {} (set REPRISE_STATE_DIR to use another directory)",
                path);
        // Its journals and patches are trusted, so it must not be owned by another user.
        struct stat status{};
        if (::lstat(path.c_str(), &status) != 0 || status.st_uid != ::geteuid())
            fail(
                "the state directory {} belongs to another user; set REPRISE_STATE_DIR to a directory that "
                "you own",
                path);
        std::array<char, PATH_MAX> resolved;
        if (::realpath(path.c_str(), resolved.data()) == nullptr) fail_errno("cannot resolve {}", path);
        return std::string(resolved.data());
    }();
    return directory;
}

std::string get_self_fd_path(int fd) { return fmt::format("/proc/self/fd/{}", fd); }

// Not every file system has O_TMPFILE.
UniqueFd open_unnamed_file() {
    std::string path = get_state_directory() + "/unnamed.XXXXXX";
    UniqueFd fd(::mkostemp(path.data(), O_CLOEXEC));
    if (!fd) fail_errno("cannot create a file in {}", get_state_directory());
    ::unlink(path.c_str());
    return fd;
}

}  // namespace reprise
