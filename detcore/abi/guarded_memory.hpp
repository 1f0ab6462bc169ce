// Memory from which the stub withholds a permission, so that the tracer can single-step from each fault.
//
// Generated code cannot be patched, so a process's first instructions in it are stepped instead. That is
// where a JIT compiler asks cpuid for the processor's features, and would learn which core it runs on.
//
// A named semaphore is shared memory, which would keep the workers of a pool from running in parallel. While
// it is guarded, each access is an event instead. It is opaque, so the guest never passes it to the kernel as
// a buffer.
#pragma once

#include <sys/mman.h>

#include "detcore/abi/fixed_containers.hpp"
#include "detcore/abi/types.hpp"
#include "tracer/stub/interface.hpp"

namespace reprise {

struct GuardedCode {
    uint64_t begin;
    uint64_t size;
    uint32_t protection;  // as the guest gave it

    bool contains(uint64_t address) const { return address - begin < size; }
    uint32_t get_guard_protection() const { return (protection & ~uint32_t{PROT_EXEC}) | PROT_READ; }
};

struct GuardedSemaphore {
    static constexpr uint32_t protection = PROT_READ | PROT_WRITE;

    uint64_t page;
    Slot inode;
};

// One for each address space, in the stub's private area.
struct GuardedMemory {
    // After the slot of the running thread; see detcore/abi/token.hpp.
    static constexpr uint64_t address = stub_variables_address + sizeof(uint64_t);

    uint32_t stop_count;  // no code is guarded once it reaches Settings::guard_stop_limit
    FixedVector<GuardedCode, 8> code;
    FixedVector<GuardedSemaphore, 32> semaphores;
};

}  // namespace reprise
