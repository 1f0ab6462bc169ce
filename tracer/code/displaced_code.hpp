// Which instructions a five-byte jump displaces, anywhere in a program's code.
#pragma once

#include <string>
#include <vector>

#include "tracer/code/decoder.hpp"
#include "tracer/guest_memory.hpp"

namespace reprise {

// Enough bytes from `address` on for the functions below. Unmapped ones are zero.
std::string read_code(GuestMemory& memory, GuestAddress address);

// Shortly before a syscall or the like, code runs from a trampoline in some runs and in place in others.
bool precedes_patch_site(std::string_view code);

// ud2, pushf, popf, int3 and int, none of which can be single-stepped unnoticed.
bool traps_or_sees_flags(std::string_view code);

// The instructions at the start of `code` that cover a jump. Empty if they cannot run from a trampoline.
std::vector<Instruction> plan_displacement(std::string_view code, GuestAddress address);

}  // namespace reprise
