// The seccomp filters that guests install. They are interpreted, since a real one would judge the stub's
// system calls instead of the guest's.
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>

#include <span>

#include "detcore/abi/fixed_containers.hpp"
#include "detcore/abi/syscall_types.hpp"

namespace reprise {

struct GuestFilter {
    Slot previous;  // installed before it in the same thread, and always a lower slot
    uint32_t first_instruction;
    uint32_t instruction_count;
};

// Append-only. Threads that install the same filters in the same order share their slots.
struct GuestFilterTable {
    Pool<GuestFilter, 1U << 12> filters;
    FixedVector<sock_filter, 1U << 18> instructions;

    std::span<const sock_filter> get_program(Slot filter);

    // The highest-precedence SECCOMP_RET_ value that `filter` and its predecessors return.
    uint32_t evaluate(Slot filter, uint64_t number, uint64_t return_address, const SyscallArgs& args);
};

// Whether Linux accepts `program` as a seccomp filter.
bool is_valid_filter(std::span<const sock_filter> program);

constexpr bool is_allowing_verdict(uint32_t verdict) {
    const uint32_t action = verdict & SECCOMP_RET_ACTION_FULL;
    return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG;
}

}  // namespace reprise
