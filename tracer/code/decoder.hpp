// One x86-64 instruction, reduced to what following and moving code needs.
#pragma once

#include <optional>
#include <string_view>

#include "tracer/code/site.hpp"

struct ZydisDecoder_;

namespace reprise {

constexpr size_t max_instruction_length = 15;

// Where execution goes next. `call` includes indirect calls, whose target is 0.
enum class ControlFlow : uint8_t { next, call, branch, jump, indirect_jump, stop };

struct Instruction {
    uint64_t address = 0;
    uint64_t target = 0;  // of a direct call or jump, or of a rip-relative operand; else 0
    uint8_t length = 0;
    uint8_t displacement_offset = 0;  // where it holds the distance to `target`
    ControlFlow control = ControlFlow::next;
    bool is_nop = false;
    bool is_locked = false;     // an atomic read-modify-write
    bool is_repeated = false;   // a string instruction with a rep prefix
    bool is_movable = false;    // does the same elsewhere, once its displacement is adjusted
    bool never_faults = false;  // given a sound stack
    bool is_unlikely = false;   // no compiler emits it for user space, so this may be data
    std::optional<ReplacedInstruction> site;

    uint64_t end() const { return address + length; }
    bool falls_through() const { return control <= ControlFlow::branch; }
    bool is_direct_jump() const { return control == ControlFlow::branch || control == ControlFlow::jump; }
};

std::optional<Instruction> decode(std::string_view code, uint64_t address);

const ZydisDecoder_& get_long_mode_decoder();

}  // namespace reprise
