#include "tests/support/scratch_directory.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdlib>
#include <filesystem>

#include "base/error.hpp"
#include "base/file_tree.hpp"
#include "base/files.hpp"

namespace reprise {

// Not in TMPDIR, which may be closed to other users.
ScratchDirectory::ScratchDirectory() : path_("/tmp/reprise-test.XXXXXX") {
    if (::mkdtemp(path_.data()) == nullptr) fail_errno("cannot create {}", path_);
    ::chmod(path_.c_str(), 0777);
    path_ = std::filesystem::canonical(path_);
}

ScratchDirectory::~ScratchDirectory() {
    remove_tree(path_);
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);  // what lies too deep to have a path
}

std::string ScratchDirectory::operator/(std::string_view name) const {
    return fmt::format("{}/{}", path_, name);
}

std::string ScratchDirectory::write(std::string_view name, std::string_view bytes, mode_t mode) const {
    if (const size_t slash = name.rfind('/'); slash != std::string_view::npos)
        make_directory(name.substr(0, slash));
    std::string file = *this / name;
    const UniqueFd fd = open_file(file, O_WRONLY | O_CREAT | O_TRUNC);
    write_all(fd.get(), bytes, file);
    ::fchmod(fd.get(), mode);
    return file;
}

std::string ScratchDirectory::make_directory(std::string_view name) const {
    std::filesystem::path directory = path_;
    for (const auto& component : std::filesystem::path(name)) {
        directory /= component;
        if (create_directory(directory)) ::chmod(directory.c_str(), 0777);
    }
    return directory;
}

std::string ScratchDirectory::read(std::string_view name) const { return read_file(*this / name); }

bool ScratchDirectory::exists(std::string_view name) const {
    struct stat status{};
    return ::lstat((*this / name).c_str(), &status) == 0;
}

}  // namespace reprise
