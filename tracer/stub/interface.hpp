// What the stub's entry code shares with the tracer and with the stub's handlers. Freestanding.
#pragma once

#include <array>
#include <cstdint>

#include "tracer/stub/layout.h"

namespace reprise {

// The guest's registers, saved at the top of the stub's stack. One stack serves all threads of an
// address space, because one runs at a time and none keeps anything there while it waits.
struct StubFrame {
    std::array<uint64_t, 6> args;  // rdi, rsi, rdx, r10, r8, r9
    uint64_t rax, rbx, rcx, rbp, r11, r12, r13, r14, r15;
    uint64_t flags;
    uint64_t rip;
    uint64_t rsp;
};
constexpr uint64_t stub_variables_address = STUB_BASE + STUB_STACK_TOP_OFFSET;
constexpr uint64_t stub_frame_address = stub_variables_address - sizeof(StubFrame);

// Whether `address` is in the stub's code or data, or in a trampoline.
constexpr bool is_stub_address(uint64_t address) {
    return address - STUB_BASE < STUB_AREA_SIZE || address - STUB_LOW_POOL < STUB_POOL_SIZE;
}

// Offsets into the image, found at its ELF entry point.
struct StubExports {
    uint32_t syscall_entry;
    uint32_t cpuid_entry;
    uint32_t rdtsc_entry;
    uint32_t rdtscp_entry;
    uint32_t cpuid_trap_entry;  // these three take the site from the frame's rip
    uint32_t rdtsc_trap_entry;
    uint32_t rdtscp_trap_entry;
    uint32_t boot_entry;      // after an exec; rbx holds the stack that the kernel built
    uint32_t fault_entry;     // where the tracer sends a stub that followed a bad pointer
    uint32_t inject_entry;    // makes the call in the registers, then traps with its result in rdi
    uint32_t trapping_begin;  // the code by which the stub calls the tracer
    uint32_t trapping_end;
    uint32_t code_begin;  // the filter lets every call from [code_begin, code_end) through
    uint32_t code_end;
    uint32_t relocations_begin;
    uint32_t relocations_end;
};

// The most that a signal's frame takes. It is the same on every CPU, so stack addresses are too.
constexpr uint64_t signal_frame_size = 3328;

}  // namespace reprise
