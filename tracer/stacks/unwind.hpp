// A guest's stack, with names and lines from its files and from local debug files. Never uses the network.
#pragma once

#include <sys/types.h>
#include <sys/user.h>

#include "tracer/guest_memory.hpp"
#include "tracer/stack_frame.hpp"

namespace reprise {

// The stack of a thread of `task`'s address space that has these registers, as far as it can be followed,
// with the frames of any Python, JavaScript or Java code. Only reads the guest's memory.
Stack unwind(pid_t task, GuestMemory& memory, user_regs_struct registers,
             size_t max_native_frames = 48) noexcept;

}  // namespace reprise
