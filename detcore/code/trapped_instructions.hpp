// Faults in the guest's own code: instructions that we made trap, and real ones.
#pragma once

#include "detcore/events/event_stream.hpp"
#include "detcore/process/signals.hpp"
#include "detcore/task/task.hpp"
#include "tracer/code/site.hpp"

namespace reprise {

// Nothing if the fault is the guest's own.
std::optional<ReplacedInstruction> find_trapped_instruction(Patcher& patcher, Thread& thread,
                                                            const siginfo_t& fault, bool is_in_guarded_code);

// rdrand, rdseed and rdpid.
void emulate_random(EventStream& events, Thread& thread, const ReplacedInstruction& instruction);

// Delivers `fault` to the guest as a signal.
void forward_fault(const Patcher& patcher, Signals& signals, Thread& thread, const siginfo_t& fault);

}  // namespace reprise
