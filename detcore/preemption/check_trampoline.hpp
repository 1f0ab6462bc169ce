// Guest code that traps when an ExecutionPoint's checksums match, and otherwise costs a few cycles.
#pragma once

#include <map>
#include <optional>
#include <span>

#include "detcore/api/execution_point.hpp"
#include "tracer/code/decoder.hpp"
#include "tracer/guest_address.hpp"

namespace reprise {

// The check saves registers on a page of its own, since a store near running code flushes the pipeline.
constexpr uint64_t check_mapping_size = 3 * page_size;

struct CheckTrampoline {
    std::vector<uint8_t> code;
    GuestAddress
        mismatch{};  // restores the registers and runs the displaced code; the int3 of a match precedes it
    std::map<GuestAddress, GuestAddress> copies;  // of the displaced instructions, by their addresses
    GuestAddress countdown{};                     // a 64-bit word
};

// For `start` in the first page of a mapping of check_mapping_size bytes. `code` is what lies at the point.
// Nothing if a displaced instruction cannot reach its operand from there. If it `counts_passes`, each
// pass decrements the countdown, and zero traps like a match.
std::optional<CheckTrampoline> assemble_check(const ExecutionPoint& point, std::string_view code,
                                              std::span<const Instruction> displaced, GuestAddress start,
                                              bool counts_passes);

// Distances for the jump from the point to its trampoline, nearest first. Where a displaced instruction
// began, each has a byte that is an invalid opcode, so that a jump into the middle of the patch traps.
std::vector<int32_t> list_jump_distances(std::span<const Instruction> displaced);

}  // namespace reprise
