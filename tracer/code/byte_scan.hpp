// Fast searches of a file's code for byte patterns. What they find may be data, or part of an instruction.
#pragma once

#include <functional>

#include "tracer/code/elf_file.hpp"

namespace reprise {

// The addresses of the opcodes of cpuid, rdrand, rdseed and rdpid, in order.
std::vector<uint64_t> find_trap_opcodes(const ElfFile& elf);

// Calls and jumps with a 32-bit displacement that lead into code.
void for_each_near_branch(const ElfFile& elf, const std::function<void(uint64_t from, uint64_t to)>& visit);

}  // namespace reprise
