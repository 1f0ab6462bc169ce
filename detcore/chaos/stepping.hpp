// Single-steps a thread, which is exact without performance counters.
#pragma once

#include "detcore/chaos/chooser.hpp"
#include "tracer/code/patcher.hpp"

namespace reprise {

// The instruction at a thread's rip. Only an `access` counts as a step. That leaves out all that a
// detour adds, and all that it overwrites but for its first instruction, so patching makes no difference.
struct NextInstruction {
    enum class Kind : uint8_t {
        jump,
        plain,  // it uses registers, or memory by way of rsp
        access,
        barrier,  // it leads to the stub or the tracer, or would see that it is being stepped
    };

    Kind kind;
    Access access{};
    bool is_return = false;
    GuestAddress loop_exit = GuestAddress::null;  // what follows it, if it branches backwards
};

NextInstruction decode_next_instruction(const Patcher& patcher, Thread& thread);

// The operand of the locked instruction at rip, whose `first_byte` a breakpoint has replaced.
GuestAddress find_locked_address(Thread& thread, char first_byte);

// For a thread that has just entered a function: where it will come back to, if that is clear.
std::optional<GuestAddress> find_return_address(Thread& thread);

// Runs it, and updates the thread's registers. False if it faults, as it will again when the thread resumes.
bool single_step(Thread& thread);

}  // namespace reprise
