#include "detcore/api/caller_descriptors.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/major.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>
#include <string>

#include "base/error.hpp"
#include "base/file_tree.hpp"
#include "base/files.hpp"

namespace reprise {
namespace {

struct CallerFile {
    int flags;
    struct stat status;

    int get_access_mode() const { return flags & O_ACCMODE; }
    bool is_same_file(const CallerFile& other) const {
        return get_inode_key(status) == get_inode_key(other.status);
    }
};

using CallerFiles = std::map<int, CallerFile>;

bool is_output_stream(int fd) { return fd == STDOUT_FILENO || fd == STDERR_FILENO; }

// What Reprise opens itself is close-on-exec, and what it inherited cannot be.
CallerFiles list_caller_files() {
    CallerFiles files;
    for (const std::string& name : try_list_directory("/proc/self/fd").value_or(std::vector<std::string>())) {
        const int fd = std::stoi(name);
        if (struct stat status{}; ::fcntl(fd, F_GETFD) == 0 && ::fstat(fd, &status) == 0)
            files[fd] = {::fcntl(fd, F_GETFL), status};
    }
    return files;
}

// The standard stream that `file` is a copy of, as after `3>&1`.
std::optional<int> find_standard_stream(const CallerFile& file, const CallerFiles& files) {
    for (const int fd : {STDOUT_FILENO, STDERR_FILENO, STDIN_FILENO}) {
        const auto stream = files.find(fd);
        if (stream != files.end() && stream->second.is_same_file(file) &&
            stream->second.get_access_mode() == file.get_access_mode())
            return fd;
    }
    return std::nullopt;
}

// Nothing if the guest cannot inherit `fd`.
std::optional<InheritedDescriptor> describe_caller_file(int fd, const CallerFiles& files) {
    using enum InheritedDescriptor::Kind;
    const CallerFile& caller_file = files.at(fd);
    const mode_t mode = caller_file.status.st_mode;
    const auto describe = [&](InheritedDescriptor::Kind kind, int original = -1) {
        const off_t offset = S_ISREG(mode) ? std::max<off_t>(::lseek(fd, 0, SEEK_CUR), 0) : 0;
        return InheritedDescriptor{.fd = Fd{fd},
                                   .kind = kind,
                                   .flags = caller_file.flags,
                                   .original = Fd{original},
                                   .offset = offset};
    };
    const auto is_same_file = [&](const auto& other) { return other.second.is_same_file(caller_file); };
    if (fd == STDIN_FILENO && S_ISREG(mode) && caller_file.status.st_size > 0 &&
        caller_file.get_access_mode() == O_RDONLY)
        return describe(file);
    if (!is_output_stream(fd) && S_ISSOCK(mode)) {
        const int first_fd = std::ranges::find_if(files, is_same_file)->first;
        if (first_fd != fd) return describe(duplicate, first_fd);
        return inspect_caller_socket(fd) ? std::optional(describe(socket)) : std::nullopt;
    }
    if (fd <= STDERR_FILENO) return std::nullopt;
    if (S_ISCHR(mode) && major(caller_file.status.st_rdev) == MEM_MAJOR) return describe(file);
    // Two descriptors that read one regular file may have separate offsets.
    const std::optional<int> stream = find_standard_stream(caller_file, files);
    if (stream && (*stream != STDIN_FILENO || !S_ISREG(mode))) return describe(duplicate, *stream);
    if (S_ISREG(mode) || S_ISDIR(mode)) return describe(file);
    if (S_ISCHR(mode)) return describe(host_stream);
    if (!S_ISFIFO(mode)) return std::nullopt;

    // A jobserver's pipe, for example.
    const auto is_other_end = [&](const auto& other) {
        return other.second.is_same_file(caller_file) &&
               other.second.get_access_mode() != caller_file.get_access_mode();
    };
    if (caller_file.get_access_mode() == O_RDWR || std::ranges::any_of(files, is_other_end))
        return describe(host_stream);
    const auto first = std::ranges::find_if(files, is_same_file);
    if (first->first != fd) return describe(duplicate, first->first);
    return describe(caller_file.get_access_mode() == O_RDONLY ? input : output);
}

std::string describe_withheld(int fd, const CallerFile& file) {
    return fmt::format("{} ({})", fd,
                       S_ISSOCK(file.status.st_mode)
                           ? std::string(describe_socket_kind(fd))
                           : try_read_link(get_self_fd_path(fd)).value_or("unknown"));
}

bool is_standard_output(const CallerFile& file, const CallerFiles& files) {
    return std::ranges::any_of(std::array{STDOUT_FILENO, STDERR_FILENO},
                               [&](int fd) { return files.contains(fd) && files.at(fd).is_same_file(file); });
}

}  // namespace

CallerDescriptors::CallerDescriptors(bool keeps_input) {
    using Kind = InheritedDescriptor::Kind;
    const CallerFiles files = list_caller_files();
    std::map<int, std::optional<InheritedDescriptor>> descriptors;
    for (const auto& [fd, file] : files) descriptors[fd] = describe_caller_file(fd, files);
    // Sockets get the inputs that pipes leave, since callers often leak them.
    auto spare_input_count =
        std::ptrdiff_t{max_inputs - 1} - std::ranges::count_if(descriptors, [](const auto& each) {
            return each.second && each.second->kind == Kind::input;
        });
    uint32_t input_count = 1;
    for (auto& [fd, descriptor] : descriptors) {
        if (descriptor && descriptor->kind == Kind::socket && spare_input_count-- <= 0) descriptor.reset();
        const bool is_socket = S_ISSOCK(files.at(fd).status.st_mode) && !is_output_stream(fd);
        if (descriptor && is_socket && descriptor->kind == Kind::duplicate &&
            !is_output_stream(value(descriptor->original)) && !descriptors.at(value(descriptor->original)))
            descriptor.reset();
        if (!descriptor) {
            if (fd > STDERR_FILENO || is_socket) withheld_.push_back(describe_withheld(fd, files.at(fd)));
            continue;
        }
        const bool is_input = descriptor->kind == Kind::input || descriptor->kind == Kind::socket;
        if (entries_.size() == max_inherited_descriptors || (is_input && input_count == max_inputs))
            fail(
                "cannot pass descriptor {} to the command: the limit is {} descriptors, of which {} may be "
                "input pipes",
                fd, max_inherited_descriptors, max_inputs - 1);
        if (is_input) descriptor->input_index = input_count++;
        Entry& entry = entries_.emplace_back(*descriptor);
        if (is_input) entry.input.emplace(fd, keeps_input);
        if (descriptor->kind != Kind::socket) continue;
        entry.socket = inspect_caller_socket(fd).value_or(CallerSocket{AF_UNIX});
        entry.is_also_output = is_standard_output(files.at(fd), files);
    }
}

// The numbers stay in use, and read as EOF.
void CallerDescriptors::release_socket(Fd fd) {
    const UniqueFd null_device = open_file("/dev/null", O_RDWR);
    for (const Entry& entry : entries_)
        if (entry.descriptor.fd == fd || entry.descriptor.original == fd)
            ::dup2(null_device.get(), value(entry.descriptor.fd));
}

}  // namespace reprise
