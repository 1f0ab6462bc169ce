// The instructions of one function, found by following its jumps, so that data among them is left out.
#pragma once

#include <map>
#include <set>
#include <span>

#include "tracer/code/decoder.hpp"
#include "tracer/code/function_table.hpp"

namespace reprise {

struct Flow {
    Function bounds;
    std::map<uint64_t, Instruction> instructions;  // by address
    std::set<uint64_t> targets;                    // its entries, and wherever it jumps or calls directly
    bool has_indirect_jump = false;                // so there may be other targets

    // The instruction that holds this byte.
    const Instruction* find_instruction(uint64_t address) const;
    bool has_target_in(AddressRange range) const;
};

Flow follow_flow(ElfFile& elf, const Function& bounds, std::span<const uint64_t> entries);

}  // namespace reprise
