// Where detours lead: the pool of trampolines and the stub's entries. The engine gives it once for each run.
#pragma once

#include <array>
#include <cstddef>
#include <span>

#include "tracer/guest_address.hpp"

namespace reprise {

struct PatchTarget {
    // Memory for trampolines: writable here, and shared read+exec by all guest processes of the run.
    std::span<std::byte> pool;
    // Where guests see it: near the libraries and PIE programs, and near other programs.
    std::array<GuestAddress, 2> pool_addresses;
    // Entered with rcx = the address after the `syscall`, and the stack untouched.
    GuestAddress syscall_entry;
    // Entered with the site's address pushed below the red zone.
    GuestAddress cpuid_entry, rdtsc_entry, rdtscp_entry;
    // False: only the patches that determinism needs.
    bool detours;
};

}  // namespace reprise
