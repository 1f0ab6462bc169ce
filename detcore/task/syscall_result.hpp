// The result of one attempt at a syscall in the tracer.
#pragma once

#include "detcore/task/task.hpp"

namespace reprise {

struct SyscallResult {
    enum class Kind : uint8_t {
        result,
        waiting,    // the handler is rerun from its start when the thread is woken
        no_return,  // the thread has exited, or its registers were replaced
    };

    // NOLINTNEXTLINE(google-explicit-constructor): most handlers simply return a number
    SyscallResult(long number) : result(number) {}
    explicit SyscallResult(Kind other) : kind(other) {}

    Kind kind = Kind::result;
    long result = 0;
};

// Blocks `thread`, unless a signal is deliverable: then the syscall returns `interrupted_result`.
SyscallResult block_thread(Thread& thread, WaitReason reason, long interrupted_result, Channels channels = 0,
                           VirtualTime deadline = VirtualTime::never);

// For a read with no data: blocks, or returns -EAGAIN if `file` is non-blocking.
SyscallResult wait_until_readable(Thread& thread, const FileDescription& file);

}  // namespace reprise
