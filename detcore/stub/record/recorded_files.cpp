#include "detcore/stub/record/recorded_files.hpp"

#include <linux/major.h>

#include <charconv>

#include "detcore/abi/recorded_file_names.hpp"
#include "detcore/stub/fs/descriptors.hpp"
#include "detcore/stub/record/recorded_results.hpp"

namespace reprise::stub {
namespace {

// Set in the number of a recorded file that needs no content from the recording.
constexpr uint32_t guest_created_bit = 1U << 31;

// The other flags control lookup or creation, or need the file's owner or file system.
constexpr unsigned replay_open_flags = O_ACCMODE | O_APPEND | O_TRUNC | O_CLOEXEC | O_PATH;

class RecordedFileName {
public:
    explicit RecordedFileName(const Inode& inode) {
        *std::to_chars(digits_.begin(), digits_.end() - 1, inode.recorded_file.number).ptr = '\0';
    }
    const char* c_str() const { return digits_.data(); }

private:
    std::array<char, 12> digits_;
};

void open_substitute(const OpenedFile& opened, const char* name, unsigned extra_flags = 0) {
    if (!is_replaying()) return;
    const unsigned flags = (opened.flags & replay_open_flags) | extra_flags | O_NONBLOCK;
    if (check_result(unrecorded_syscall(SYS_open, name, flags, S_IRWXU)) != value(opened.fd))
        finish_syscall(-ENOTRECOVERABLE);
}

// It is named after its inode table slot, which the next host file with that inode number reuses. So a replay
// needs about as much disk space as the run did.
void create_recorded_file(Inode& inode, unsigned type) {
    inode.recorded_file = {.number = guest_created_bit | get_shared_state().inodes.entries.get_slot(inode),
                           .is_written = true};
    if (!is_replaying()) return;
    unrecorded_syscall(SYS_unlink, RecordedFileName(inode).c_str());
    if (type == S_IFIFO) unrecorded_syscall(SYS_mknod, RecordedFileName(inode).c_str(), S_IFIFO | S_IRWXU, 0);
}

uint64_t read_pack_offset(uint32_t recorded_file) {
    const long pack = check_result(unrecorded_syscall(SYS_open, pack_file_name, O_RDONLY));
    uint64_t offset = 0;
    unrecorded_syscall(SYS_pread64, pack, &offset, sizeof offset, recorded_file * sizeof offset);
    unrecorded_syscall(SYS_close, pack);
    return offset;
}

// Gives it a file of its own.
void extract_from_pack(Inode& inode) {
    uint64_t offset = std::exchange(inode.recorded_file.pack_offset, 0);
    if (offset == 0) return;
    const rlimit limit = raise_descriptor_limit();
    const long pack = unrecorded_syscall(SYS_open, pack_file_name, O_RDONLY);
    const long file_fd =
        unrecorded_syscall(SYS_open, RecordedFileName(inode).c_str(), O_WRONLY | O_CREAT, S_IRWXU);
    unrecorded_syscall(SYS_sendfile, file_fd, pack, &offset, inode.recorded_file.size);
    unrecorded_syscall(SYS_close, file_fd);
    unrecorded_syscall(SYS_close, pack);
    set_descriptor_limit(limit);
}

void record_range(Fd fd, Inode& inode, std::string_view path, uint64_t begin, uint64_t size) {
    const uint64_t end = begin + std::min(size, to_end_of_file - begin);
    if (is_replaying() ||
        (begin >= inode.recorded_file.recorded_begin && end <= inode.recorded_file.recorded_end))
        return;
    get_shared_state().upcall.path.assign(path);
    upcall(UpcallKind::record_file, {to_word(fd), inode.recorded_file.number, inode.recorded_file.size, begin,
                                     end, inode.recorded_file.is_written});
    inode.recorded_file.recorded_begin = get_shared_state().upcall.args[0];
    inode.recorded_file.recorded_end = get_shared_state().upcall.args[1];
}

void prepare_for_write(Inode& inode) {
    extract_from_pack(inode);
    if (!std::exchange(inode.recorded_file.is_written, true) && !is_replaying())
        upcall(UpcallKind::finalize_recorded_file, {inode.recorded_file.number});
}

// For a host file at its first access, or one that the host has changed since.
void begin_version(const OpenedFile& opened) {
    Inode& inode = opened.inode;
    inode.recorded_file = {.number = ++get_shared_state().recorded_results.host_files,
                           .ctime = inode.host_ctime,
                           .size = inode.size};
    const bool is_fully_recorded =
        inode.size <= max_fully_recorded_size && (opened.flags & O_ACCMODE) != O_WRONLY;
    if (is_fully_recorded) record_range(opened.fd, inode, opened.path.get_absolute(), 0, to_end_of_file);
    if (!is_replaying()) return;
    inode.recorded_file.pack_offset = read_pack_offset(inode.recorded_file.number);
    if (is_fully_recorded || inode.recorded_file.pack_offset != 0) return;
    // The recording may hold only part of it, or nothing.
    unrecorded_syscall(SYS_mknod, RecordedFileName(inode).c_str(), S_IFREG | S_IRWXU, 0);
    unrecorded_syscall(SYS_truncate, RecordedFileName(inode).c_str(), inode.size);
}

void attach_regular_file(const OpenedFile& opened) {
    Inode& inode = opened.inode;
    const RecordedFile& recorded_file = inode.recorded_file;
    if (recorded_file.number == 0 && (opened.is_new || (opened.flags & O_TRUNC) != 0)) {
        create_recorded_file(inode, S_IFREG);
        return open_substitute(opened, RecordedFileName(inode).c_str(), O_CREAT);
    }
    if (recorded_file.number == 0 || (!recorded_file.is_written && recorded_file.ctime != inode.host_ctime))
        begin_version(opened);
    if ((opened.flags & (O_ACCMODE | O_TRUNC)) != O_RDONLY) prepare_for_write(inode);
    if (opened.is_image) extract_from_pack(inode);
    open_substitute(opened,
                    recorded_file.pack_offset != 0 ? pack_file_name : RecordedFileName(inode).c_str());
}

bool is_host_copy(const RecordedFile& recorded_file) {
    return recorded_file.number != 0 && recorded_file.number < guest_created_bit;
}

// Devices that are stateless and identical on every host.
const char* find_stateless_device(const FileStatus& host) {
    if (!S_ISCHR(host.stx_mode) || host.stx_rdev_major != MEM_MAJOR) return nullptr;
    switch (host.stx_rdev_minor) {
        case 3: return "/dev/null";
        case 5: return "/dev/zero";
        case 7: return "/dev/full";
        case 8: return "/dev/random";
        case 9: return "/dev/urandom";
        default: return nullptr;
    }
}

// An object named only in /proc, of which a replay has its own instance.
bool is_run_local_object(const OpenedFile& opened) {
    const FileStatus& host = opened.host;
    if (!is_within(opened.path.name(), "/proc") || opened.path.translation().uncontrolled) return false;
    return is_in_proc_or_sys(get_settings(), host) || get_device(host) == get_settings().pipe_dev ||
           (host.stx_nlink == 0 && opened.inode.recorded_file.number == 0 && !opened.is_new);
}

// Returns false if no file can substitute for it.
bool try_open_substitute(const OpenedFile& opened) {
    const FileStatus& host = opened.host;
    if (S_ISDIR(host.stx_mode) || (opened.flags & O_PATH) != 0) {
        open_substitute(opened, ".");
    } else if (is_run_local_object(opened)) {
        open_substitute(opened, opened.path.name());
    } else if (const char* device = find_stateless_device(host)) {
        open_substitute(opened, device);
    } else if (S_ISREG(host.stx_mode) && !is_in_proc_or_sys(get_settings(), host) &&
               !opened.path.translation().uncontrolled) {
        attach_regular_file(opened);
    } else if (S_ISFIFO(host.stx_mode) && opened.inode.guest_created) {
        if (opened.inode.recorded_file.number == 0) create_recorded_file(opened.inode, S_IFIFO);
        open_substitute(opened, RecordedFileName(opened.inode).c_str());
    } else {
        return false;
    }
    return true;
}

}  // namespace

void use_recorded_results(FileDescription& file) {
    file.uses_recorded_results = true;
    get_shared_state().recorded_results.records_polls |= file.kind != FileKind::file;
}

void attach_recorded_file(const OpenedFile& opened, FileDescription& file) {
    if (get_settings().host_mode == HostMode::live) return;
    if (!try_open_substitute(opened)) {
        open_substitute(opened, "/dev/null");
        use_recorded_results(file);
    } else if (const RecordedFile& recorded_file = opened.inode.recorded_file;
               is_host_copy(recorded_file) && (opened.flags & O_PATH) == 0) {
        file.view = {recorded_file.number, recorded_file.is_written, recorded_file.pack_offset};
    }
}

void attach_recorded_image(const OpenedFile& opened) {
    if (get_settings().host_mode == HostMode::live) return;
    if (!try_open_substitute(opened)) finish_syscall(-EACCES);
    if (is_host_copy(opened.inode.recorded_file))
        record_range(opened.fd, opened.inode, opened.path.get_absolute(), 0, to_end_of_file);
}

void record_file_range(Fd fd, const FileDescription& file, off_t offset, uint64_t size) {
    Inode& inode = get_inode(file);
    if (is_replaying() ||
        (inode.recorded_file.recorded_begin == 0 && inode.recorded_file.recorded_end == to_end_of_file))
        return;
    if (offset < 0) offset = unrecorded_syscall(SYS_lseek, fd, 0, SEEK_CUR);
    record_range(fd, inode, get_path(get_shared_state(), file), to_word(offset), size);
}

bool differs_from_recorded_file(Fd fd, const FileDescription& file) {
    const RecordedFile& recorded_file = get_inode(file).recorded_file;
    if (file.view.recorded_file != recorded_file.number) return true;
    if (recorded_file.is_written) return !file.view.sees_writes;
    FileStatus host;
    return unrecorded_syscall(SYS_statx, fd, "", AT_EMPTY_PATH, STATX_CTIME | STATX_SIZE, &host) == 0 &&
           (to_nanoseconds(host.stx_ctime) != recorded_file.ctime || host.stx_size != recorded_file.size);
}

long open_recorded_file(const FileDescription& file) {
    extract_from_pack(get_inode(file));
    const rlimit limit = raise_descriptor_limit();
    const long file_fd = unrecorded_syscall(SYS_open, RecordedFileName(get_inode(file)).c_str(), O_RDONLY);
    set_descriptor_limit(limit);
    return file_fd;
}

void record_before_truncate(Fd base, const char* name) {
    FileStatus host;
    if (stat_host_file(base, name, 0, host) != 0 || !S_ISREG(host.stx_mode)) return;
    const RecordedFile& recorded_file = get_or_add_inode(host).recorded_file;
    if (is_host_copy(recorded_file) && !recorded_file.is_written && !is_replaying())
        upcall(UpcallKind::finalize_recorded_file, {recorded_file.number});
}

void truncate_recorded_file(const char* name, off_t size) {
    FileStatus host;
    if (stat_host_file(Fd::cwd, name, 0, host) != 0) return;
    const Inode& inode = get_or_add_inode(host);
    if (is_replaying() && inode.recorded_file.is_written)
        unrecorded_syscall(SYS_truncate, RecordedFileName(inode).c_str(), size);
}

}  // namespace reprise::stub
