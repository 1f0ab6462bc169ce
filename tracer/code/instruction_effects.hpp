// What one instruction is about to do, for a watchdog that steps a thread to see whether it is spinning.
#pragma once

#include <sys/user.h>

#include <cstddef>
#include <span>
#include <vector>

#include "tracer/guest_address.hpp"

namespace reprise {

struct MemoryRange {
    GuestAddress start;
    uint64_t size;

    bool operator==(const MemoryRange&) const = default;
};

struct InstructionEffects {
    size_t length = 0;  // 0 if the bytes are no instruction
    bool is_syscall = false;
    bool touches_vector_registers = false;  // x87, MMX and mask registers too
    bool is_atomic = false;                 // a locked read-modify-write
    bool has_unknown_ranges = false;        // gathers, scatters and xsave: the lists below are incomplete
    std::vector<MemoryRange> writes;        // with those that depend on a condition or a mask
    std::vector<MemoryRange> reads;
};

// `code` is what lies at rip; 15 bytes are always enough. A repeated string instruction counts for one step.
InstructionEffects decode_effects(std::span<const std::byte> code, const user_regs_struct& registers);

}  // namespace reprise
