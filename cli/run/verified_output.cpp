#include "cli/run/verified_output.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>

namespace reprise {
namespace {

struct stat stat_stream(int fd) {
    struct stat status{};
    ::fstat(fd, &status);
    return status;
}

std::vector<std::string> list_or_empty(const std::string& directory) {
    return try_list_directory(directory).value_or(std::vector<std::string>());
}

// The mode of a descriptor's link in /proc says how it was opened.
void add_files_written_by(pid_t process, std::vector<InodeKey>& files) {
    for (const std::string& fd : list_or_empty(fmt::format("/proc/{}/fd", process))) {
        const std::string link = fmt::format("/proc/{}/fd/{}", process, fd);
        struct stat status{};
        const bool is_written = ::lstat(link.c_str(), &status) == 0 && (status.st_mode & S_IWUSR) != 0;
        if (is_written && ::stat(link.c_str(), &status) == 0 && S_ISREG(status.st_mode))
            files.push_back(get_inode_key(status));
    }
}

}  // namespace

VerifiedOutput::VerifiedOutput(ProgressLine& progress)
    : progress_(progress),
      streams_share_file_(get_inode_key(stat_stream(STDOUT_FILENO)) ==
                          get_inode_key(stat_stream(STDERR_FILENO))) {}

bool VerifiedOutput::on_output(Stream stream, std::string_view bytes) {
    progress_.stop();
    if (!bytes.empty() && (stream == Stream::err || streams_share_file_))
        line_is_open_ = bytes.back() != '\n';
    return OutputForwarder::on_output(stream, bytes);
}

void VerifiedOutput::end_line() const {
    if (line_is_open_) print_diagnostic("\n");
}

std::vector<InodeKey> find_output_files() {
    std::vector<InodeKey> files;
    bool is_piped = false;
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
        const struct stat status = stat_stream(stream);
        if (S_ISREG(status.st_mode)) files.push_back(get_inode_key(status));
        is_piped |= S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode);
    }
    if (!is_piped) return files;
    const pid_t self = ::getpid();
    const pid_t session = ::getsid(self);
    for (const std::string& name : list_or_empty("/proc")) {
        const pid_t process = std::atoi(name.c_str());
        if (process > 0 && process != self && ::getsid(process) == session)
            add_files_written_by(process, files);
    }
    return files;
}

}  // namespace reprise
