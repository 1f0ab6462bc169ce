#include "detcore/stub/fs/files.hpp"

#include <unistd.h>
#include <bit>

namespace reprise::stub {

FileDescription& get_description(Fd fd) {
    FileDescription* file = get_fd_table().find(fd);
    if (file == nullptr) finish_syscall(-EBADF);
    return *file;
}

void reject_path_only(const FileDescription& file) {
    if (file.is_path_only && is_corrected(Correction::directory_offsets)) finish_syscall(-EBADF);
}

FileDescription& use_file(Fd fd, PathUse use) {
    FileDescription& file = get_description(fd);
    set_event_description(get_shared_state(), file, use);
    return file;
}

FileDescription& register_file(long result, FileKind kind, unsigned flags, std::string_view path) {
    const Fd fd{static_cast<int>(check_result(result))};
    FileDescription* file =
        register_descriptor(get_shared_state(), get_current_thread().fd_table, fd, kind, flags, path);
    if (file == nullptr) abort_unsupported(too_many_descriptors);
    return *file;
}

Inode& get_or_add_inode(const FileStatus& host) {
    Inode* inode = find_or_add_inode(get_shared_state().inodes, host);
    if (inode == nullptr) abort_unsupported(too_many_inodes);
    return *inode;
}

void set_event_file(const FileStatus& host, const Inode& inode) {
    if (!get_settings().logs_events) return;
    get_current_event().has_file = true;
    get_shared_state().draft.record.file = make_file_metadata(host, inode);
}

void report_first_access(Fd fd, std::string_view path, Inode& inode) {
    if (!get_settings().logs_first_accesses || inode.guest_created || inode.access_reported) return;
    inode.access_reported = true;
    get_shared_state().upcall.path.assign(path);
    upcall(UpcallKind::first_access, {to_word(fd)});
}

void defer_first_access(const FileStatus& host, Inode& inode) {
    // The host may replace the file before a deferred report, which leaves it without a hash. That risk is
    // taken only when the stops would be costly.
    constexpr uint32_t max_immediate_reports = 256;
    if (!get_settings().logs_first_accesses || !get_settings().defers_reports || inode.guest_created ||
        inode.access_reported || !S_ISREG(host.stx_mode) ||
        inode.host_ctime >= get_settings().stable_ctime_limit ||
        ++get_shared_state().first_access_count <= max_immediate_reports)
        return;
    inode.access_reported = true;
    get_current_event().deferred_access_ctime = inode.host_ctime;
}

void notify_before_write(Fd fd, const FileDescription& file, off_t offset, uint64_t size) {
    Inode& inode = get_inode(file);
    if (!get_settings().notifies_changes || file.kind != FileKind::file || file.inode == 0 ||
        file.kernel_object || !file.writable || inode.guest_created || size == 0)
        return;
    if (FileStatus host; offset < 0) {
        offset = file.appends && stat_for_observers(fd, host) == 0 ? static_cast<off_t>(host.stx_size)
                                                                   : host_syscall(SYS_lseek, fd, 0, SEEK_CUR);
    }
    const auto begin = static_cast<uint64_t>(offset);
    size = std::min(size, UINT64_MAX - begin);
    if (begin >= inode.saved_begin && begin + size <= inode.saved_end) return;
    get_shared_state().upcall.path.assign({});
    upcall(UpcallKind::notify_change, {to_word(ChangeKind::write), to_word(fd), 0, begin, size});
    inode.saved_begin = get_shared_state().upcall.args[0];
    inode.saved_end = get_shared_state().upcall.args[1];
}

void request_input(InputMask inputs, size_t size) {
    for (; inputs != 0; inputs &= inputs - 1)
        get_shared_state().input_requested[static_cast<size_t>(std::countr_zero(inputs))] =
            static_cast<uint32_t>(std::min<size_t>(size, INT32_MAX));
}

// Stdin and network data arrive between time slices, so even a non-blocking syscall yields once.
bool has_expired(Channels channels, VirtualTime deadline) {
    const Channels external_channels =
        channel::network | (get_shared_state().open_input_count == 0 ? 0 : channel::input);
    const bool may_receive_input =
        (channels & external_channels) != 0 && get_current_thread().wait.attempts == 0;
    if (get_shared_state().now < deadline || may_receive_input) return false;
    get_current_event().idle = true;
    return true;
}

long wait_until_ready(const FileDescription& file, bool nonblocking, int64_t timeout) {
    const VirtualTime deadline = nonblocking    ? get_shared_state().now
                                 : timeout != 0 ? reprise::compute_deadline(get_shared_state(), timeout)
                                                : VirtualTime::never;
    if (has_expired(file.channels, deadline)) return -EAGAIN;
    wait_for(WaitReason::descriptor, file.channels, deadline);
    if (nonblocking) return -EAGAIN;
    return timeout != 0 ? interrupted : restartable;
}

void begin_output(const FileDescription& file) {
    const Channels last = std::exchange(get_shared_state().last_output, file.channels);
    if (last != 0 && last != file.channels) upcall(UpcallKind::flush_output);
}

void wait_for_output_capacity(Fd fd) {
    pollfd poll_entry{value(fd), POLLOUT, 0};
    host_syscall(SYS_poll, &poll_entry, 1, -1);
}

}  // namespace reprise::stub
