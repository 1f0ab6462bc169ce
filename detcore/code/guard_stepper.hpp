// Steps through guarded code. See detcore/abi/guarded_memory.hpp.
#pragma once

#include "detcore/abi/guarded_memory.hpp"
#include "detcore/task/task.hpp"

namespace reprise {

constexpr GuestAddress guarded_memory_address{GuardedMemory::address};

// Leaves the thread with Thread::registers.
void set_protection(Thread& thread, uint64_t address, uint64_t size, uint32_t protection);

// Updates Thread::registers. Returns the stop, unless it is that of the step.
std::optional<Stop> step_instruction(Thread& thread);

// A fault that a guard may have caused, with the guards of the address space.
struct AccessFault {
    uint64_t address;
    GuardedMemory guard;
};

// Nothing unless `info` reports a missing permission.
std::optional<AccessFault> read_access_fault(Thread& thread, const siginfo_t& info);

// Needs current Thread::registers.
bool has_entered_guarded_code(const Thread& thread, const AccessFault& fault);

// After such a fault, steps the thread until it leaves the code or stands at an instruction that Reprise
// emulates, where it will fault again. Returns any other stop that ends the stepping. That also ends the
// guard, as does the limit on stops.
std::optional<Stop> step_through_guarded_code(Thread& thread, GuardedMemory guard);

}  // namespace reprise
