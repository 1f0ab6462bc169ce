// Opening paths.
#include <linux/major.h>

#include <bit>

#include "detcore/abi/terminal_devices.hpp"
#include "detcore/stub/fs/deferred_name_changes.hpp"
#include "detcore/stub/fs/inherited_descriptors.hpp"
#include "detcore/stub/fs/input_loss.hpp"
#include "detcore/stub/record/recorded_files.hpp"
#include "detcore/stub/record/recorded_results.hpp"

namespace reprise::stub {
namespace {

bool has_all_flags(uint64_t flags, uint64_t required) { return (flags & required) == required; }

void classify_device(FileDescription& file, const FileStatus& host) {
    if (host.stx_rdev_major == MEM_MAJOR) {
        if (host.stx_rdev_minor == 8 || host.stx_rdev_minor == 9) file.kind = FileKind::entropy;
        return;
    }
    file.kind = FileKind::stream;
    file.channels = channel::host;
    file.source = Source::uncontrolled;
    send_diagnostic(UpcallKind::uncontrolled, get_path(get_shared_state(), file));
}

void classify_fifo(FileDescription& file, Inode& inode, const Path& path) {
    file.kind = FileKind::stream;
    if (const FileDescription* original = get_fd_table().find(path.translation().descriptor)) {
        file.kind = original->kind;
        file.source = original->source;
        file.channels = original->channels;
        file.inputs = original->inputs;
        if (original->uses_recorded_results) use_recorded_results(file);
    } else if (inode.dev == get_settings().pipe_dev) {
        file.channels = channel::any_guest;
    } else {
        file.channels = get_numbered_channel(inode.number) | (inode.guest_created ? 0 : channel::host);
    }
    notify_channels(channel::rendezvous);
}

void classify_file(FileDescription& file, const FileStatus& host, Inode& inode, const Path& path) {
    file.kernel_object = path.translation().kernel_object || is_in_proc_or_sys(get_settings(), host) ||
                         (!S_ISREG(host.stx_mode) && !S_ISDIR(host.stx_mode) && !S_ISLNK(host.stx_mode));
    if (path.translation().uncontrolled) {
        file.source = Source::uncontrolled;
    } else if (!file.kernel_object && !inode.guest_created) {
        file.source = Source::host_file;
    }
    if (path.translation().generated && S_ISREG(host.stx_mode)) file.kind = FileKind::generated;
    if (S_ISCHR(host.stx_mode)) classify_device(file, host);
    if (S_ISFIFO(host.stx_mode)) classify_fifo(file, inode, path);
    if (file.kind == FileKind::stream && file.writable) inode.writers++;
}

// A reader holds its end open while it waits, so that a writer finds it.
long wait_for_fifo_writer(Fd fd) {
    const FileDescription& file = use_file(fd, PathUse::open);
    pollfd poll_entry{value(fd), POLLIN, 0};
    if (get_inode(file).writers > 0 || host_syscall(SYS_poll, &poll_entry, 1, 0) != 0) return value(fd);
    get_current_thread().wait.fifo = fd;
    wait_for(WaitReason::descriptor, channel::rendezvous | file.channels);
    sys_close(fd);
    return restartable;
}

long wait_for_fifo_reader(Path& path) {
    FileStatus host;
    if (path.get_status(host) != 0 || !S_ISFIFO(host.stx_mode)) return -ENXIO;
    wait_for(WaitReason::descriptor,
             channel::rendezvous | (get_or_add_inode(host).guest_created ? 0 : channel::host));
    return restartable;
}

// Notifies observers of what the open will destroy. Returns whether it will create a file.
bool prepare_open(Path& path, uint64_t flags, DeferredNameChange& deferred) {
    if (has_all_flags(flags, O_TMPFILE)) return true;
    if ((flags & (O_CREAT | O_TRUNC)) == 0) return false;
    FileStatus host;
    if (has_all_flags(flags, O_CREAT | O_EXCL) || path.get_status(host) != 0) {
        if ((flags & O_CREAT) == 0) return true;
        // Through a dangling link the file would be made elsewhere.
        if (!path.follows() || get_entry_state(path).is_absent) deferred = DeferredNameChange(path);
        if (!deferred) path.notify_before_change(ChangeKind::create);
        return true;
    }
    if ((flags & O_TRUNC) != 0 && S_ISREG(host.stx_mode) && !get_or_add_inode(host).guest_created)
        path.notify_before_change(ChangeKind::write, 0, to_end_of_file);
    return false;
}

long open_on_host(const Path& path, open_how how, bool is_openat2) {
    if ((how.flags & O_PATH) == 0) how.flags |= O_NONBLOCK;
    if (!is_openat2) return host_syscall(SYS_openat, path.base(), path.name(), how.flags, how.mode);
    if (path.translation().changed) how.resolve &= ~uint64_t{RESOLVE_BENEATH | RESOLVE_IN_ROOT};
    return host_syscall(SYS_openat2, path.base(), path.name(), &how, sizeof how);
}

long open_terminal(TerminalDevice device, unsigned flags) {
    if (has_all_flags(flags, O_CREAT | O_EXCL)) return -EEXIST;
    if ((flags & O_DIRECTORY) != 0) return -ENOTDIR;
    get_current_thread().wait.terminal = {device, flags};
    delegate_to_tracer();
}

// A replay opens the recorded file at the number that the duplicate had.
long duplicate_inherited(Fd fd) {
    return record_or_replay_value(query_inherited, is_replaying() ? 0 : unrecorded_syscall(SYS_dup, fd));
}

// If `inherited` is a descriptor, it is duplicated instead, and `name` is its path.
long open_path(Fd base, PathName name, const open_how& how, bool is_openat2, Fd inherited = Fd::none) {
    const bool is_path_only = (how.flags & O_PATH) != 0;
    const auto flags =
        static_cast<unsigned>(is_path_only ? how.flags & (O_PATH | O_CLOEXEC | O_NOFOLLOW) : how.flags);
    const bool stops_at_link = (flags & O_NOFOLLOW) != 0 || has_all_flags(flags, O_CREAT | O_EXCL);
    Path path(base, name,
              (stops_at_link ? Path::no_follow : Path::follow) | (is_path_only ? 0U : Path::opens));
    if (const auto device = find_terminal_device(path.get_absolute());
        device && path.translation().generated && !is_path_only)
        return open_terminal(*device, flags);
    if (const std::optional<Fd> fifo = get_current_thread().wait.fifo) return wait_for_fifo_writer(*fifo);

    DeferredNameChange deferred;
    const bool creates = prepare_open(path, flags, deferred);
    FileStatus host;
    long result = 0;
    for (;; host_syscall(SYS_close, result)) {
        result = inherited != Fd::none ? duplicate_inherited(inherited) : open_on_host(path, how, is_openat2);
        if (result == -ENXIO && (flags & O_NONBLOCK) == 0) return wait_for_fifo_reader(path);
        stat_host_file(Fd{static_cast<int>(check_result(result))}, host);
        if (!path.retranslate(host)) break;
    }

    if (path.translation().generated && (flags & O_ACCMODE) != O_RDONLY) {
        host_syscall(SYS_close, result);
        return -EROFS;
    }

    const Fd fd{static_cast<int>(result)};
    const bool is_numbered_by_path = path.translation().generated || is_in_proc_or_sys(get_settings(), host);
    Inode temporary_inode{};
    Inode& inode = is_numbered_by_path ? temporary_inode : get_or_add_inode(host);
    if (creates) mark_created(get_shared_state(), inode);
    deferred.report(NameChange::created_file, inode);
    assign_inode_number(get_shared_state(), inode, path.get_absolute());

    FileDescription& file = register_file(
        result, S_ISDIR(host.stx_mode) ? FileKind::directory : FileKind::file, flags, path.get_absolute());
    if (!is_numbered_by_path) file.inode = get_shared_state().inodes.entries.get_slot(inode);
    file.is_path_only = is_path_only;
    file.appends = (flags & O_APPEND) != 0;
    file.writable = (flags & O_ACCMODE) != O_RDONLY;
    inode.opened_to_write |= file.writable;
    inode.is_named_semaphore |= creates && path.get_absolute().starts_with("/dev/shm/sem.");
    if (is_path_only) {
        file.kernel_object = is_numbered_by_path;
    } else {
        classify_file(file, host, inode, path);
        inode.opened_to_read |= file.source == Source::host_file && S_ISREG(host.stx_mode) &&
                                host.stx_size > 0 && (flags & O_ACCMODE) != O_WRONLY;
        if (file.writable && (!file.appends || (flags & O_TRUNC) != 0))
            report_input_loss(UpcallKind::input_overwritten, path, inode);
    }

    attach_recorded_file({fd, flags, path, host, inode, creates}, file);
    get_current_event().use = PathUse::open;
    get_current_event().kernel_object = file.kernel_object;
    get_current_event().binding_changed = (flags & (O_CREAT | O_TRUNC)) != 0 && !file.kernel_object;
    const bool truncates = (flags & O_TRUNC) != 0 && S_ISREG(host.stx_mode) && !file.kernel_object;
    if (truncates) {
        mark_written(get_shared_state(), inode);
        get_current_event().use = PathUse::rebind;
    }
    if (creates && !has_all_flags(flags, O_TMPFILE)) path.mark_binding_changed();
    set_event_file(host, inode);

    if (file.source == Source::host_file && !truncates && (flags & O_ACCMODE) != O_WRONLY) {
        if (!file.writable && path.is_valid_for_tracer()) defer_first_access(host, inode);
        report_first_access(fd, path.get_absolute(), inode);
    }
    if (S_ISFIFO(host.stx_mode) && inode.dev != get_settings().pipe_dev && !is_path_only && !file.writable &&
        !file.nonblocking)
        return wait_for_fifo_writer(fd);
    return result;
}

}  // namespace

long open_inherited_file(Fd fd, PathName name, unsigned flags) {
    return open_path(Fd::cwd, name, {flags, 0, 0}, false, fd);
}

long sys_openat(Fd base, PathName name, OpenFlags flags, Mode mode) {
    const auto bits = static_cast<unsigned>(flags);
    if ((bits & O_CREAT) == 0 && !has_all_flags(bits, O_TMPFILE)) get_current_event().unused_args = 1;
    return open_path(base, name, {bits, mode, 0}, false);
}

long sys_open(PathName name, OpenFlags flags, Mode mode) { return sys_openat(Fd::cwd, name, flags, mode); }
long sys_creat(PathName name, Mode mode) {
    return sys_open(name, OpenFlags{O_CREAT | O_WRONLY | O_TRUNC}, mode);
}

long sys_openat2(Fd base, PathName name, const open_how* how, size_t size) {
    if (size < sizeof *how) return -EINVAL;
    const std::string_view extension(reinterpret_cast<const char*>(how + 1), size - sizeof *how);
    if (extension.find_first_not_of('\0') != std::string_view::npos) return -E2BIG;
    add_to_digest(how, sizeof *how);
    return open_path(base, name, *how, true);
}

}  // namespace reprise::stub
