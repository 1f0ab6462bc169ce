// The stub's access to descriptors and inodes.
#pragma once

#include "detcore/abi/inode_table.hpp"
#include "detcore/stub/runtime/runtime.hpp"

namespace reprise::stub {

inline FdTable get_fd_table() { return {get_shared_state(), get_current_thread().fd_table}; }
inline Inode& get_inode(const FileDescription& file) { return get_shared_state().inodes.entries[file.inode]; }

// Ends the call with EBADF if it is not open.
FileDescription& get_description(Fd fd);

// Ends the call with EBADF if `file` was opened with O_PATH.
void reject_path_only(const FileDescription& file);

// Returns the description of `fd`, and records the file in the current event.
FileDescription& use_file(Fd fd, PathUse use);

// See register_descriptor. Ends the call if `result` is an error.
FileDescription& register_file(long result, FileKind kind, unsigned flags, std::string_view path = {});

Inode& get_or_add_inode(const FileStatus& host);

inline long stat_host_file(Fd base, const char* name, unsigned flags, FileStatus& status) {
    return host_syscall(SYS_statx, base, name, flags | AT_NO_AUTOMOUNT, status_fields, &status);
}
inline long stat_host_file(Fd fd, FileStatus& status) {
    return stat_host_file(fd, "", AT_EMPTY_PATH, status);
}

// Not recorded, because a replay has different observers.
inline long stat_for_observers(Fd fd, FileStatus& status) {
    return unrecorded_syscall(SYS_statx, fd, "", AT_EMPTY_PATH, status_fields, &status);
}

// See base/sparse_file.hpp.
inline bool may_have_holes(const FileStatus& host) {
    return S_ISREG(host.stx_mode) && host.stx_blocks * 512 < host.stx_size &&
           is_corrected(Correction::file_holes);
}

// Asks the tracer for up to `size` bytes on each of `inputs`.
void request_input(InputMask inputs, size_t size = INT32_MAX);

void set_event_file(const FileStatus& host, const Inode& inode);

// Lets observers see a host file, open as `fd`, before the guest reads it.
void report_first_access(Fd fd, std::string_view path, Inode& inode);

// Defers the report to the open's event, if possible.
void defer_first_access(const FileStatus& host, Inode& inode);

// Call before the guest writes `size` bytes of a regular file. A negative `offset` means the file position.
void notify_before_write(Fd fd, const FileDescription& file, off_t offset, uint64_t size);

// Call after the write.
inline void mark_file_written(const FileDescription& file) {
    if (file.kind == FileKind::file && file.inode != 0 && !file.kernel_object)
        mark_written(get_shared_state(), get_inode(file));
}

// Continues a syscall that found `file` not ready: returns EAGAIN or an interruption, or waits and retries.
long wait_until_ready(const FileDescription& file, bool nonblocking, int64_t timeout);

// Whether a call that waits on `channels` until `deadline` should give up now.
bool has_expired(Channels channels, VirtualTime deadline);

// Output reaches Reprise's reader in the order of its writing, and the guest never sees how fast it is read.
void begin_output(const FileDescription& file);
void wait_for_output_capacity(Fd fd);

}  // namespace reprise::stub
