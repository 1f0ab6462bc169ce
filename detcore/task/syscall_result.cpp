#include "detcore/task/syscall_result.hpp"

#include "detcore/abi/event_commit.hpp"

namespace reprise {

SyscallResult block_thread(Thread& thread, WaitReason reason, long interrupted_result, Channels channels,
                           VirtualTime deadline) {
    if (!prepare_to_wait(thread.shared, reason, channels, deadline)) return interrupted_result;
    return SyscallResult(SyscallResult::Kind::waiting);
}

SyscallResult wait_until_readable(Thread& thread, const FileDescription& file) {
    return file.nonblocking ? -EAGAIN
                            : block_thread(thread, WaitReason::descriptor, restartable, file.channels);
}

}  // namespace reprise
