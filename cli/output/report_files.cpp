#include "cli/output/report_files.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <utility>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/kept_files.hpp"
#include "base/paths.hpp"
#include "cli/output/exit_status.hpp"

namespace reprise {
namespace {

// access() is not enough: root passes it in /proc too. O_TMPFILE leaves the directory's mtime unchanged.
int try_to_create_in(const std::string& directory) {
    if (const UniqueFd unnamed{::open(directory.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600)}) return 0;
    if (errno != EOPNOTSUPP) return errno;
    std::string name = directory + "/.reprise-XXXXXX";
    const UniqueFd named(::mkstemp(name.data()));
    return named && ::unlink(name.c_str()) == 0 ? 0 : errno;
}

void fail_on_write_error(std::string_view option, const std::string& path, int error) {
    if (error != 0) fail("{}: cannot write {}: {}", option, path, std::strerror(error));
}

}  // namespace

std::optional<std::string> check_output_file(std::string_view option, const std::string& path) {
    struct stat status{};
    if (::stat(path.c_str(), &status) == 0) {
        if (S_ISDIR(status.st_mode)) fail_on_write_error(option, path, EISDIR);
        if (::access(path.c_str(), W_OK) != 0) fail_on_write_error(option, path, errno);
        if (!S_ISREG(status.st_mode)) return std::nullopt;
    } else if (errno != ENOENT) {
        fail_on_write_error(option, path, errno);
    }

    std::error_code error;
    std::filesystem::path real = weakly_canonical(std::filesystem::absolute(path), error);
    fail_on_write_error(option, path, error.value());
    // What a symlink such as /dev/stdout leads to is written in place; any other file is replaced.
    if (status.st_nlink == 0 || !std::filesystem::is_symlink(path, error))
        fail_on_write_error(option, path, try_to_create_in(real.parent_path()));
    return real;
}

void check_output_directory(std::string_view option, const std::string& path) {
    std::filesystem::path directory = std::filesystem::absolute(path);
    if (!directory.has_filename()) directory = directory.parent_path();
    if (struct stat status{}; ::lstat(directory.c_str(), &status) != 0 && errno == ENOENT)
        directory = directory.parent_path();
    fail_on_write_error(option, path, try_to_create_in(directory));
}

void claim_report_file(RunOptions& options, std::string_view option, const std::optional<std::string>& file) {
    const std::optional<std::string> real_path = file ? check_output_file(option, *file) : std::nullopt;
    if (!real_path) return;
    if (std::ranges::contains(options.report_files, *real_path))
        fail("{}: {} is also the output of another option", option, *file);
    options.report_files.push_back(*real_path);
}

void refuse_to_overwrite(const std::string& input, std::string_view option,
                         const std::optional<std::string>& file) {
    if (std::error_code error; file && std::filesystem::equivalent(input, *file, error))
        fail("{}: {} is an input of this command; choose another output file", option, *file);
}

bool needs_placeholder(const std::optional<std::string>& path) {
    struct stat status{};
    return path && (::stat(path->c_str(), &status) != 0 || S_ISREG(status.st_mode));
}

void ReportFileGuard::OpenFile::restore() const {
    if (!fd || ::access(path.c_str(), F_OK) == 0) return;
    create_parent_directories(path);
    if (std::error_code error; !std::filesystem::copy_file(get_self_fd_path(fd.get()), path, error))
        fail("cannot write {}, which the command removed: {}", path, error.message());
}

void ReportFileGuard::OpenFile::undo_removal() const {
    restore();
    const std::array<timespec, 2> times{{{.tv_nsec = UTIME_OMIT}, directory_mtime}};
    // Not the link count: the backup of a removed file is a hard link to it.
    if (std::error_code error; fd && !std::filesystem::equivalent(get_self_fd_path(fd.get()), path, error))
        ::utimensat(AT_FDCWD, std::string(get_parent_path(path)).c_str(), times.data(), 0);
}

ReportFileGuard::~ReportFileGuard() {
    try {
        for (const OpenFile& file : files_) file.restore();
        discard_output_backups();
    } catch (const std::exception& error) {
        print_message(error.what());
    }
}

void ReportFileGuard::hold_open(const RunOptions& options) {
    for (const OpenFile& file : files_) file.undo_removal();
    files_.clear();
    for (const std::string& path : options.report_files) {
        UniqueFd fd(::open(path.c_str(), O_PATH | O_CLOEXEC));
        if (struct stat directory{}; ::stat(std::string(get_parent_path(path)).c_str(), &directory) == 0)
            files_.push_back({path, std::move(fd), directory.st_mtim});
    }
}

void ReportFileGuard::restore() {
    for (const OpenFile& file : files_) {
        create_parent_directories(file.path);
        file.restore();
    }
    files_.clear();
}

}  // namespace reprise
