// Classifies a thread's operations, so that a random schedule concentrates its switches on rare ones.
// Independent of patching, logging and load addresses.
#pragma once

#include <optional>

#include "detcore/chaos/chooser.hpp"

namespace reprise {

struct OperationSignature {
    uint64_t key;          // equal for the same operation in any thread
    bool is_low_interest;  // unlikely to affect other threads
    uint64_t context = 0;  // refines `key`, but may differ between threads by chance
};

// Whether the call only configures its caller or returns constant data.
bool is_low_interest_syscall(uint64_t call);

// Covers the syscall just completed, its file and whether it failed. Returns nullopt for system files, which
// no other thread is likely to change.
std::optional<OperationSignature> get_syscall_signature(Thread& thread);

// Covers the locked instruction at rip and its callers, since all mutexes share one instruction.
OperationSignature get_lock_signature(Thread& thread);

OperationSignature get_step_signature(const Thread& thread, const Access& access);

// The bytes of code that the thread has mapped, to which the cost of setting lock traps is proportional.
uint64_t get_code_size(const Thread& thread);

}  // namespace reprise
