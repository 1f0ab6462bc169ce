// What the tracer's syscall handlers have in common.
#pragma once

#include "detcore/abi/event_commit.hpp"
#include "detcore/fs/open_files.hpp"

namespace reprise::syscalls {

// Writes `result`, which must have no padding, to the guest and adds it to the event's digest.
template <typename T>
long copy_out(Thread& thread, RemotePtr<T> to, const T& result) {
    thread.write(to, result);
    add_to_digest(thread.shared, &result, sizeof result);
    return 0;
}

// Like copy_out, but does nothing if `to` is null.
template <typename T>
long copy_out_if_nonnull(Thread& thread, RemotePtr<T> to, const T& result) {
    return to ? copy_out(thread, to, result) : 0;
}

// Null if `fd` is not open or its state is not a T.
template <typename T>
T* find_file_state(const OpenFiles& open_files, Thread& thread, Fd fd) {
    const FileDescription* file = thread.get_fd_table().find(fd);
    return file != nullptr ? open_files.find<T>(*file) : nullptr;
}

// The error for an `fd` for which find_file_state returned null.
inline long get_bad_fd_error(Thread& thread, Fd fd, long if_open = -EINVAL) {
    return thread.get_fd_table().find(fd) != nullptr ? if_open : -EBADF;
}

}  // namespace reprise::syscalls
