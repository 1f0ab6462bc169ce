#include "replay/recording/atomic_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>

#include "base/error.hpp"
#include "base/files.hpp"

namespace reprise {

AtomicFile::AtomicFile(const std::string& path) : path_(path) {
    struct stat status{};
    replaces_ = ::stat(path.c_str(), &status) != 0 || S_ISREG(status.st_mode);
    if (replaces_) {
        const std::filesystem::path real = weakly_canonical(std::filesystem::absolute(path));
        path_ = real;
        fd_.reset(::open(real.parent_path().c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR));
    }
    // NFS, for one, has no unnamed files.
    if (!fd_) fd_ = open_unnamed_file();
}

std::string AtomicFile::get_proc_path() const { return get_self_fd_path(fd()); }

void AtomicFile::copy_to(int fd) const {
    std::string part(1 << 20, '\0');
    ssize_t size = 0;
    for (off_t offset = 0; (size = ::pread(fd_.get(), part.data(), part.size(), offset)) > 0; offset += size)
        write_all(fd, {part.data(), static_cast<size_t>(size)}, path_);
    if (size < 0) fail_errno("cannot write {}", path_);
}

void AtomicFile::commit() const {
    if (!replaces_) return copy_to(open_file(path_, O_WRONLY).get());
    create_parent_directories(path_);
    const std::string temp_path = fmt::format("{}.{}.part", path_, ::getpid());
    try {
        if (::linkat(AT_FDCWD, get_proc_path().c_str(), AT_FDCWD, temp_path.c_str(), AT_SYMLINK_FOLLOW) != 0)
            copy_to(open_file(temp_path, O_WRONLY | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR).get());
        if (::rename(temp_path.c_str(), path_.c_str()) != 0) fail_errno("cannot write {}", path_);
    } catch (const Error&) {
        ::unlink(temp_path.c_str());
        throw;
    }
}

}  // namespace reprise
