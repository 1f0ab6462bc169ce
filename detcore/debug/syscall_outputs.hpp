// The memory of its caller that a syscall may have written.
#pragma once

#include "detcore/abi/syscall_types.hpp"
#include "tracer/guest_memory.hpp"

namespace reprise {

// The ranges may cover more than was written, and may be unmapped. `result` is negative if there is none yet.
std::vector<WrittenRange> list_syscall_outputs(GuestMemory& memory, uint64_t number, const SyscallArgs& args,
                                               int64_t result);

}  // namespace reprise
