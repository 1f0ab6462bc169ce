// Calls that change a file's size, mode, owner, times or attributes.
#include <linux/falloc.h>

#include "detcore/abi/terminal_devices.hpp"
#include "detcore/stub/fs/input_loss.hpp"

namespace reprise::stub {
namespace {

// Notifies observers of the change, and returns the affected inode.
Inode& prepare_change(Path& path, ChangeKind kind, uint64_t offset = 0, uint64_t size = 0) {
    FileStatus host;
    check_result(path.get_status(host));
    Inode& inode = get_or_add_inode(host);
    inode.opened_to_write = true;
    if (!inode.guest_created) path.notify_before_change(kind, offset, size);
    set_event_file(host, inode);
    get_current_event().use = PathUse::change_metadata;
    return inode;
}

// Programs that allocate a terminal set its owner and mode. A slave's mode is stored, and neither is
// enforced.
long change_terminal_metadata(Path& path, TerminalDevice device, size_t path_arg_index) {
    FileStatus host;
    check_result(path.get_status(host));
    const auto number = static_cast<uint32_t>(get_frame().rax);
    const bool is_chmod =
        number == SYS_chmod || number == SYS_fchmod || number == SYS_fchmodat || number == SYS_fchmodat2;
    if (is_chmod && device.major == UNIX98_PTY_SLAVE_MAJOR && is_corrected(Correction::terminal_modes))
        upcall(UpcallKind::set_terminal_mode, {device.minor, get_frame().args[path_arg_index + 1]});
    return 0;
}

// Executes the guest's syscall with the host path in argument `path_arg_index`.
long change_metadata(Fd base, PathName name, unsigned options, size_t path_arg_index) {
    Path path(base, name, options & (Path::no_follow | Path::may_be_empty));
    const bool is_emulated = path.translation().generated || (*path.name() == '\0' && base != Fd::cwd &&
                                                              is_proc_or_sys_file(get_description(base)) &&
                                                              is_corrected(Correction::terminal_modes));
    if (const auto device = is_emulated ? find_terminal_device(path.get_absolute()) : std::nullopt)
        return change_terminal_metadata(path, *device, path_arg_index);
    Inode& inode = prepare_change(path, ChangeKind::metadata);
    SyscallArgs args = get_frame().args;
    if (path.translation().changed) args[path_arg_index] = to_word(path.name());
    check_result(raw_syscall(static_cast<long>(get_frame().rax), args));
    mark_changed(get_shared_state(), inode);
    return 0;
}

long change_metadata(Fd fd) {
    return fd == Fd::cwd ? -EBADF : change_metadata(fd, "", Path::may_be_empty, 0);
}

long change_bytes(Fd fd, off_t offset, uint64_t size) {
    const FileDescription& file = use_file(fd, PathUse::change_metadata);
    if (offset < 0) return -EINVAL;
    notify_before_write(fd, file, offset, size);
    check_result(forward_syscall());
    mark_file_written(file);
    return 0;
}

// A virtual timestamp must not stay on disk, where it would mislead later builds.
timespec to_disk_time(timespec time) {
    if (time.tv_nsec < 0 || time.tv_nsec >= second) return time;
    timespec real;
    host_syscall(SYS_clock_gettime, CLOCK_REALTIME, &real);
    const Timestamp start = to_timestamp(get_settings(), VirtualTime::start);
    const Timestamp now = to_timestamp(get_settings(), get_shared_state().now);
    // Archives round times down, some to two seconds.
    const bool is_within_run = time.tv_sec >= start.sec - 2 && time.tv_sec <= now.sec;
    if (get_settings().epoch_is_now)
        return is_within_run && to_nanoseconds(time) > to_nanoseconds(real) ? real : time;
    if (is_within_run) return real;
    constexpr int64_t month = 31L * 24 * 60 * 60;
    const bool is_relative =
        now.sec > real.tv_sec + 2 * month && time.tv_sec > now.sec - month && time.tv_sec < now.sec + month;
    return is_relative ? timespec{time.tv_sec - now.sec + real.tv_sec, time.tv_nsec} : time;
}

// The file system may have clamped or rounded it.
void store_virtual_time(timespec requested, timespec disk_time, statx_timestamp stored, Timestamp& guest_time,
                        bool& has_time) {
    if (requested.tv_nsec == UTIME_OMIT) return;
    has_time = true;
    if (requested.tv_nsec == UTIME_NOW) {
        guest_time = to_timestamp(get_settings(), get_shared_state().now);
    } else if (requested.tv_sec == disk_time.tv_sec && requested.tv_nsec == disk_time.tv_nsec) {
        guest_time = {stored.tv_sec, stored.tv_nsec};
    } else {
        guest_time = {requested.tv_sec, static_cast<uint32_t>(requested.tv_nsec)};
    }
}

}  // namespace

long sys_truncate(PathName name, off_t size) {
    if (size < 0) return -EINVAL;
    Path path(Fd::cwd, name, Path::follow);
    Inode& inode = prepare_change(path, ChangeKind::write, static_cast<uint64_t>(size), to_end_of_file);
    report_input_loss(UpcallKind::input_overwritten, path, inode);
    check_result(host_syscall(SYS_truncate, path.name(), size));
    mark_written(get_shared_state(), inode);
    return 0;
}

long sys_ftruncate(Fd fd, off_t size) { return change_bytes(fd, size, to_end_of_file); }

long sys_fallocate(Fd fd, unsigned mode, off_t offset, off_t size) {
    const bool shifts = (mode & (FALLOC_FL_COLLAPSE_RANGE | FALLOC_FL_INSERT_RANGE)) != 0;
    return change_bytes(fd, offset, shifts ? to_end_of_file : static_cast<uint64_t>(size));
}

long sys_chmod(PathName name, Mode /*mode*/) { return change_metadata(Fd::cwd, name, Path::follow, 0); }
long sys_fchmod(Fd fd, Mode /*mode*/) { return change_metadata(fd); }
long sys_fchmodat(Fd base, PathName name, Mode /*mode*/) {
    return change_metadata(base, name, Path::follow, 1);
}

long sys_fchmodat2(Fd base, PathName name, Mode /*mode*/, unsigned flags) {
    return change_metadata(base, name, flags, 1);
}
long sys_chown(PathName name, int /*user*/, int /*group*/) {
    return change_metadata(Fd::cwd, name, Path::follow, 0);
}
long sys_lchown(PathName name, int /*user*/, int /*group*/) {
    return change_metadata(Fd::cwd, name, Path::no_follow, 0);
}
long sys_fchown(Fd fd, int /*user*/, int /*group*/) { return change_metadata(fd); }
long sys_fchownat(Fd base, PathName name, int /*user*/, int /*group*/, unsigned flags) {
    return change_metadata(base, name, flags, 1);
}

long sys_removexattr(PathName name, const void* /*key*/) {
    return change_metadata(Fd::cwd, name, Path::follow, 0);
}
long sys_lremovexattr(PathName name, const void* /*key*/) {
    return change_metadata(Fd::cwd, name, Path::no_follow, 0);
}
long sys_fremovexattr(Fd fd, const void* /*key*/) { return change_metadata(fd); }

long sys_setxattr(PathName name, const void* /*key*/, const void* bytes, size_t size, unsigned /*flags*/) {
    check_result(change_metadata(Fd::cwd, name, Path::follow, 0));
    add_to_digest(bytes, size);
    return 0;
}
long sys_lsetxattr(PathName name, const void* /*key*/, const void* bytes, size_t size, unsigned /*flags*/) {
    check_result(change_metadata(Fd::cwd, name, Path::no_follow, 0));
    add_to_digest(bytes, size);
    return 0;
}
long sys_fsetxattr(Fd fd, const void* /*key*/, const void* bytes, size_t size, unsigned /*flags*/) {
    check_result(change_metadata(fd));
    add_to_digest(bytes, size);
    return 0;
}

long sys_removexattrat(Fd base, PathName name, unsigned flags, const void* /*key*/) {
    return change_metadata(base, name, flags, 1);
}

long sys_setxattrat(Fd base, PathName name, unsigned flags, const void* /*key*/, const XattrArgs* args,
                    size_t /*args_size*/) {
    check_result(change_metadata(base, name, flags, 1));
    add_to_digest(args->value, args->size);
    return 0;
}

long sys_utimensat(Fd base, PathName name, const timespec* times, unsigned flags) {
    using Times = std::array<timespec, 2>;
    const Times requested =
        times != nullptr ? Times{times[0], times[1]} : Times{{{0, UTIME_NOW}, {0, UTIME_NOW}}};
    for (const timespec& time : requested)
        if (time.tv_nsec < second) add_to_digest(&time, sizeof time);
    if (name == nullptr && base == Fd::cwd) return -EFAULT;
    Path path(base, name != nullptr ? name : "",
              (flags & (Path::no_follow | Path::may_be_empty)) | (name != nullptr ? 0U : Path::may_be_empty));
    Inode& inode = prepare_change(path, ChangeKind::metadata);
    const Times disk_time{to_disk_time(requested[0]), to_disk_time(requested[1])};
    check_result(host_syscall(SYS_utimensat, path.base(), name != nullptr ? path.name() : nullptr,
                              disk_time.data(), flags));

    FileStatus host{};
    path.get_status(host);
    store_virtual_time(requested[0], disk_time[0], host.stx_atime, inode.atime, inode.has_atime);
    store_virtual_time(requested[1], disk_time[1], host.stx_mtime, inode.mtime, inode.has_mtime);
    inode.has_explicit_mtime |= requested[1].tv_nsec != UTIME_OMIT;
    mark_changed(get_shared_state(), inode);
    return 0;
}

long sys_futimesat(Fd base, PathName name, const timeval* times) {
    if (times == nullptr) return sys_utimensat(base, name, nullptr, 0);
    const std::array precise{to_timespec(times[0]), to_timespec(times[1])};
    return sys_utimensat(base, name, precise.data(), 0);
}

long sys_utimes(PathName name, const timeval* times) { return sys_futimesat(Fd::cwd, name, times); }

long sys_utime(PathName name, const utimbuf* times) {
    if (times == nullptr) return sys_utimes(name, nullptr);
    const std::array precise{timeval{times->actime, 0}, timeval{times->modtime, 0}};
    return sys_utimes(name, precise.data());
}

}  // namespace reprise::stub
