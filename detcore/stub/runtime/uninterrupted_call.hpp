// A real system call whose result does not depend on when the host interrupts the thread.
//
// PTRACE_INTERRUPT and host signals mark the thread as having a signal pending. The kernel restarts most
// calls afterwards, but a few return EINTR or a short count instead. Those are resumed here, below the
// recording layer, so a recording has one result for each call however often it was interrupted.
#pragma once

#include <sys/syscall.h>

#include <cerrno>

#include "detcore/abi/raw_syscall.hpp"
#include "tracer/guest_address.hpp"

namespace reprise::stub {

// For sendfile, splice and copy_file_range.
long complete_transfer(long number, const SyscallArgs& args);

// For a read that has returned `size_read`.
long complete_read(long number, const SyscallArgs& args, long size_read);

// For a call that has returned EINTR.
long retry_call(long number, const SyscallArgs& args);

// /dev/zero and /dev/full, whose reads check for a pending signal after each page.
bool is_zero_device(Fd fd);

[[gnu::always_inline]] inline long call_uninterrupted(long number, const SyscallArgs& args) {
    if (number == SYS_sendfile || number == SYS_splice || number == SYS_copy_file_range)
        return complete_transfer(number, args);
    const long result = reprise::raw_syscall(number, args);
    if (result == -EINTR) [[unlikely]]
        return retry_call(number, args);
    const bool may_be_short =
        number == SYS_preadv2 || ((number == SYS_read || number == SYS_pread64) && to_word(result) < args[2]);
    if (may_be_short && result > 0 && page_ceil(to_word(result)) == to_word(result))
        return complete_read(number, args, result);
    return result;
}

}  // namespace reprise::stub
