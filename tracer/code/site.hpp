// An instruction that Reprise intercepts, and how to patch it wherever its file is mapped.
// These are plain bytes: the cache stores them as they are, and applying them needs no decoder.
#pragma once

#include <array>
#include <cstdint>

namespace reprise {

enum class SiteKind : uint8_t { syscall, rdtsc, rdtscp, cpuid, rdrand, rdseed, rdpid };

// The kernel traps the other kinds for us. These have to be overwritten with `ud2`.
constexpr bool needs_trap(SiteKind kind) { return kind >= SiteKind::cpuid; }

struct ReplacedInstruction {
    SiteKind kind = SiteKind::syscall;
    uint8_t length = 0;
    uint8_t destination = 0;  // as the processor numbers them: rax rcx rdx rbx rsp rbp rsi rdi r8...r15
    uint8_t width = 0;        // of the destination, in bytes; 0 if there is none
};

constexpr uint8_t near_jump_size = 5;
constexpr uint8_t short_jump_size = 2;

// The straight path that ends at a site. Its start is overwritten with a jump to a copy of it.
struct Detour {
    struct Step {
        uint8_t length = 0;
        uint8_t displacement_offset = 0;  // where it holds a distance from rip; 0 if it does not
    };

    uint8_t size = 0;              // of the path, without the site; 0 if there is no detour
    uint8_t overwritten_size = 0;  // the size of the instructions that the jump damages
    // Where only a short jump fits, it leads to a near jump in padding, this far from the path's start.
    int16_t hop_offset = 0;
    std::array<uint8_t, near_jump_size> padding{};  // what the hop overwrites
    uint8_t step_count = 0;
    std::array<Step, 13> steps{};
};

struct Site {
    static constexpr uint8_t max_path_size = 49;

    uint64_t offset = 0;  // in the file
    ReplacedInstruction instruction;
    Detour detour;
    std::array<uint8_t, max_path_size + 15> bytes{};  // of the detour's path, then of the instruction
};

}  // namespace reprise
