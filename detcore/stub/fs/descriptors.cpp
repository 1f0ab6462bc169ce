// Calls that make, copy and close descriptors.
#include <linux/close_range.h>
#include <sys/inotify.h>
#include <sys/mman.h>

#include "detcore/stub/fs/descriptors.hpp"
#include "detcore/stub/fs/path.hpp"

namespace reprise::stub {

long register_duplicate(long result, FileDescription& file, bool close_on_exec) {
    const Fd copy{static_cast<int>(check_result(result))};
    file.references++;
    if (get_fd_table().install(copy, file, close_on_exec)) return result;
    file.references--;
    host_syscall(SYS_close, copy);
    return -EMFILE;
}

long sys_close(Fd fd) {
    use_file(fd, PathUse::none);
    const long result = host_syscall(SYS_close, fd);
    get_fd_table().close(fd);
    return result;
}

long sys_close_range(unsigned first, unsigned last, unsigned flags) {
    if ((flags & CLOSE_RANGE_UNSHARE) != 0 && get_shared_state().get_current_process().thread_count > 1)
        return -EINVAL;
    check_result(forward_syscall());
    get_fd_table().for_each([&](Fd fd, DescriptorEntry& entry) {
        if (static_cast<unsigned>(fd) < first || static_cast<unsigned>(fd) > last) return;
        entry.close_on_exec = 1;
        if ((flags & CLOSE_RANGE_CLOEXEC) == 0) get_fd_table().close(fd);
    });
    return 0;
}

long sys_dup(Fd fd) {
    FileDescription& file = get_description(fd);
    return register_duplicate(forward_syscall(), file, false);
}

long sys_dup3(Fd fd, Fd /*copy*/, unsigned flags) {
    FileDescription& file = get_description(fd);
    return register_duplicate(forward_syscall(), file, (flags & O_CLOEXEC) != 0);
}

long sys_dup2(Fd fd, Fd copy) { return fd == copy ? forward_syscall() : sys_dup3(fd, copy, 0); }

long sys_pipe2(int* fds, unsigned flags) {
    check_result(host_syscall(SYS_pipe2, fds, flags | O_NONBLOCK));
    const FileDescription& reader = register_file(fds[0], FileKind::stream, flags);
    FileDescription& writer = register_file(fds[1], FileKind::stream, flags);
    writer.channels = reader.channels;
    writer.writable = true;
    add_to_digest(fds, 2 * sizeof *fds);
    return 0;
}

long sys_pipe(int* fds) { return sys_pipe2(fds, 0); }

long sys_eventfd2(int count, unsigned flags) {
    const long fd = host_syscall(SYS_eventfd2, count, flags | O_NONBLOCK);
    register_file(fd, FileKind::stream, flags);
    return fd;
}

long sys_eventfd(int count) { return sys_eventfd2(count, 0); }

long sys_memfd_create(const void* /*name*/, unsigned flags) {
    const long fd = forward_syscall();
    FileDescription& file = register_file(fd, FileKind::file, (flags & MFD_CLOEXEC) != 0 ? O_CLOEXEC : 0);
    FileStatus host;
    check_result(stat_host_file(Fd{static_cast<int>(fd)}, host));
    Inode& inode = get_or_add_inode(host);
    mark_created(get_shared_state(), inode);
    file.inode = get_shared_state().inodes.entries.get_slot(inode);
    file.writable = true;
    return fd;
}

long sys_inotify_init1(unsigned flags) {
    const long fd = host_syscall(SYS_inotify_init1, flags | O_NONBLOCK);
    FileDescription& file = register_file(fd, FileKind::inotify, flags);
    file.channels |= channel::files;
    return fd;
}

long sys_inotify_init() { return sys_inotify_init1(0); }

long sys_inotify_add_watch(Fd fd, PathName name, unsigned events) {
    FileDescription& file = get_description(fd);
    Path path(Fd::cwd, name, (events & IN_DONT_FOLLOW) != 0 ? Path::no_follow : Path::follow);
    const long watch = check_result(host_syscall(SYS_inotify_add_watch, fd, path.name(), events));
    if (FileStatus host; path.get_status(host) == 0 && !get_or_add_inode(host).guest_created) {
        file.source = Source::uncontrolled;
        send_diagnostic(UpcallKind::uncontrolled, "inotify events that the host causes in ",
                        path.get_absolute());
    }
    return watch;
}

long sys_inotify_rm_watch(Fd fd, int /*watch*/) {
    notify_channels(get_description(fd).channels);
    return forward_syscall();
}

void set_descriptor_limit(const rlimit& limit) { unrecorded_syscall(SYS_setrlimit, RLIMIT_NOFILE, &limit); }

rlimit raise_descriptor_limit() {
    rlimit old_limit{};
    unrecorded_syscall(SYS_getrlimit, RLIMIT_NOFILE, &old_limit);
    set_descriptor_limit({old_limit.rlim_max, old_limit.rlim_max});
    return old_limit;
}

}  // namespace reprise::stub
