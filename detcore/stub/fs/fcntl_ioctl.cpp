// fcntl, flock and ioctl.
#include <linux/fs.h>
#include <linux/sockios.h>
#include <sys/file.h>
#include <sys/ioctl.h>

#include "detcore/stub/fs/async_owners.hpp"
#include "detcore/stub/fs/descriptors.hpp"
#include "detcore/stub/net/socket.hpp"

namespace reprise::stub {
namespace {

// The process that `waiter` waits for, from WaitState::blocking_process. A waiter that has been woken, and so
// may be about to get its lock, is no listener.
GuestId find_lock_holder(GuestId waiter) {
    for (const ChannelWaiter& channel_waiter : get_shared_state().channel_waiters) {
        const ThreadState& thread = get_shared_state().threads[channel_waiter.thread];
        if (thread.wait.reason == WaitReason::lock && thread.wait.blocking_process != GuestId::none &&
            get_shared_state().processes[thread.process].id == waiter)
            return thread.wait.blocking_process;
    }
    return GuestId::none;
}

// No thread blocks in the kernel, so the stub must detect record lock deadlocks.
long lock_record(Fd fd, const struct flock& requested) {
    const long result = host_syscall(SYS_fcntl, fd, F_SETLK, &requested);
    struct flock conflict = requested;
    get_current_thread().wait.blocking_process = GuestId::none;
    if (result != -EAGAIN || host_syscall(SYS_fcntl, fd, F_GETLK, &conflict) != 0 || conflict.l_pid <= 0)
        return result;
    GuestId holder{static_cast<int32_t>(upcall(UpcallKind::guest_id, {to_word(conflict.l_pid)}))};
    get_current_thread().wait.blocking_process = holder;
    dispatch_channel_activity(get_shared_state());
    for (uint32_t steps = get_shared_state().channel_waiters.size(); steps > 0 && holder != GuestId::none;
         steps--)
        if ((holder = find_lock_holder(holder)) == get_shared_state().get_current_process().id)
            return -EDEADLK;
    return result;
}

// `result` is that of the call's non-blocking form.
long complete_lock_request(const FileDescription& file, long result, bool waits) {
    Inode& inode = get_inode(file);
    if (result == 0) {
        inode.guest_locked = true;
        notify_channels(channel::rendezvous);
    }
    if (result != -EAGAIN && result != -EACCES) return result;
    const bool is_host_lock = !inode.guest_locked;
    if (is_host_lock) {
        get_current_event().source = Source::uncontrolled;
        send_diagnostic(UpcallKind::uncontrolled, "a host process's lock on ",
                        get_path(get_shared_state(), file));
    }
    if (!waits) return result;
    wait_for(WaitReason::lock, channel::rendezvous | (is_host_lock ? channel::host : 0));
    return restartable;
}

long test_lock(struct flock& lock) {
    check_result(forward_syscall());
    if (lock.l_type != F_UNLCK && lock.l_pid > 0)
        lock.l_pid = static_cast<pid_t>(upcall(UpcallKind::guest_id, {to_word(lock.l_pid)}));
    add_to_digest(&lock.l_type, sizeof lock.l_type);
    return 0;
}

// The real description stays non-blocking.
long set_status_flags(Fd fd, FileDescription& file, uint64_t flags) {
    prepare_async(fd, (flags & O_ASYNC) != 0);
    check_result(host_syscall(SYS_fcntl, fd, F_SETFL, flags | O_NONBLOCK));
    file.nonblocking = (flags & O_NONBLOCK) != 0;
    file.appends = (flags & O_APPEND) != 0;
    return 0;
}

long set_close_on_exec(Fd fd, bool closes) {
    check_result(forward_syscall());
    get_fd_table().find_entry(fd)->close_on_exec = closes ? 1 : 0;
    return 0;
}

// `error` is that of a file system without the feature.
long report_unsupported(std::string_view operation, long error) {
    send_diagnostic(UpcallKind::hint, "Reprise does not let the guest ", operation);
    return error;
}

}  // namespace

long sys_fcntl(Fd fd, int command, uint64_t argument) {
    FileDescription& file = use_file(fd, PathUse::none);
    switch (command) {
        case F_DUPFD: return register_duplicate(forward_syscall(), file, false);
        case F_DUPFD_CLOEXEC: return register_duplicate(forward_syscall(), file, true);
        case F_SETFD: return set_close_on_exec(fd, (argument & FD_CLOEXEC) != 0);
        case F_SETFL: return set_status_flags(fd, file, argument);
        case F_GETLK:
        case F_OFD_GETLK: return test_lock(*reinterpret_cast<struct flock*>(argument));
        case F_SETLK:
        case F_OFD_SETLK: return complete_lock_request(file, forward_syscall(), false);
        case F_SETLKW:
            return complete_lock_request(
                file, lock_record(fd, *reinterpret_cast<const struct flock*>(argument)), true);
        case F_OFD_SETLKW:
            return complete_lock_request(file, host_syscall(SYS_fcntl, fd, F_OFD_SETLK, argument), true);
        case F_SETOWN:
        case F_GETOWN:
        case F_SETOWN_EX:
        case F_GETOWN_EX:
        case F_SETSIG:
        case F_GETSIG: return control_owner(fd, command, argument);
        case F_SETPIPE_SZ: notify_channels(file.channels); return forward_syscall();
        case F_NOTIFY: return watch_directory(fd);
        case F_SETLEASE: return report_unsupported("take a file lease", -EINVAL);
        case F_GETFL:
            get_current_event().unused_args = 1;
            return (check_result(forward_syscall()) & ~O_NONBLOCK) | (file.nonblocking ? O_NONBLOCK : 0);
        case F_GETFD:
        case F_GETLEASE:
        case F_GETPIPE_SZ:
        case F_GET_SEALS: get_current_event().unused_args = 1; return forward_syscall();
        default: return forward_syscall();
    }
}

long sys_flock(Fd fd, int operation) {
    const FileDescription& file = use_file(fd, PathUse::none);
    // Even an attempt that fails has dropped the lock that it would convert.
    if (get_current_thread().wait.attempts == 0) notify_channels(channel::rendezvous);
    return complete_lock_request(file, host_syscall(SYS_flock, fd, operation | LOCK_NB),
                                 (operation & LOCK_NB) == 0);
}

long sys_ioctl(Fd fd, unsigned request, void* argument) {
    FileDescription& file = use_file(fd, PathUse::query_metadata);
    switch (request) {
        case FIOCLEX:
        case FIONCLEX: get_current_event().unused_args = 1; return set_close_on_exec(fd, request == FIOCLEX);
        case FIONBIO: file.nonblocking = *static_cast<const int*>(argument) != 0; return 0;
        case FIOASYNC: prepare_async(fd, *static_cast<const int*>(argument) != 0); return forward_syscall();
        case FIOSETOWN:
        case SIOCSPGRP: return control_owner(fd, F_SETOWN, to_word(*static_cast<const int*>(argument)));
        case FIOGETOWN:
        case SIOCGPGRP:
            return copy_to_guest(static_cast<int*>(argument),
                                 static_cast<int>(control_owner(fd, F_GETOWN, 0)));
        case FIONREAD: {
            if (file.kind == FileKind::socket) return handle_socket_ioctl(fd, request, argument);
            if (file.kind == FileKind::emulated) delegate_to_tracer();
            int size = 0;
            if (file.kind != FileKind::output) check_result(host_syscall(SYS_ioctl, fd, FIONREAD, &size));
            if (file.kind == FileKind::input && size == 0) request_input(file.inputs);
            return copy_to_guest(static_cast<int*>(argument), size);
        }
        case FS_IOC_GETFLAGS:
        case FS_IOC_SETFLAGS:
        case FS_IOC_FSGETXATTR:
        case FS_IOC_FSSETXATTR:
            return report_unsupported("use the file attributes of lsattr and chattr", -ENOTTY);
        case FICLONE:
        case FICLONERANGE:
        case FIDEDUPERANGE: return -EOPNOTSUPP;
        default: break;
    }
    if (request == TCGETS && file.kind == FileKind::output && get_settings().output_is_terminal) return 0;
    if (file.kind == FileKind::emulated) delegate_to_tracer();
    if (file.kind == FileKind::socket) return handle_socket_ioctl(fd, request, argument);
    // The rest of a file system's requests tell where blocks lie, or change what no journal could undo.
    if (!file.kernel_object && (file.kind == FileKind::file || file.kind == FileKind::directory))
        return -ENOTTY;
    notify_channels(file.channels);
    return forward_syscall();
}

}  // namespace reprise::stub
