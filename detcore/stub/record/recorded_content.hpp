// The host syscalls that access file content, which a replay takes from a recorded file or a recorded result.
#pragma once

#include "detcore/stub/record/host_syscall.hpp"

namespace reprise::stub {

// A negative `offset` means the file position.
long record_or_replay_read(const HostSyscall& call, Buffers buffers, off_t offset);
long record_or_replay_read(const HostSyscall& call, off_t offset);

long record_or_replay_seek(const HostSyscall& call);
long record_or_replay_mmap(const HostSyscall& call);

// The indexes of a syscall's arguments.
struct TransferArgIndexes {
    size_t from, offset, to, size;
};

long record_or_replay_transfer(const HostSyscall& call, TransferArgIndexes indexes);

}  // namespace reprise::stub
