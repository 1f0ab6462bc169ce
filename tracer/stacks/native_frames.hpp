// The machine's own call stack: addresses, without names.
#pragma once

#include <sys/user.h>

#include "tracer/guest_memory.hpp"
#include "tracer/stacks/symbols.hpp"

namespace reprise {

struct NativeFrame {
    GuestAddress pc;
    GuestAddress stack_pointer;
    GuestAddress frame_pointer;  // rbp, whatever the code uses it for
    bool is_interrupted;         // if false, `pc` is a return address

    // An address within the instruction that the frame is executing.
    GuestAddress get_instruction_address() const { return is_interrupted ? pc : pc - 1; }
};

constexpr size_t max_walked_frames = 512;

// Innermost first, and never empty. Follows call frame information, and frame pointers in code that has none.
std::vector<NativeFrame> walk_native_frames(pid_t task, GuestMemory& memory, const Symbols& symbols,
                                            const user_regs_struct& registers);

}  // namespace reprise
