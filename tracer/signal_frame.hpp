// Enters and leaves a guest's signal handler as Linux would, without the kernel's signals.
#pragma once

#include "tracer/guest_memory.hpp"
#include "tracer/tracee.hpp"

namespace reprise {

// What a handler's frame holds besides registers, and sigreturn puts back.
struct SignalContext {
    uint64_t mask;
    stack_t alternate_stack;
};

struct HandlerCall {
    GuestAddress handler;
    GuestAddress restorer;
    GuestAddress stack_top;
    GuestAddress stack_limit;  // null unless the stack is an alternate one
};

// Both change `registers`, which the caller gives to the tracee, and throw BadAddress for an unusable frame.
void push_signal_frame(Tracee& tracee, GuestMemory& memory, Registers& registers, const HandlerCall& call,
                       const siginfo_t& info, const SignalContext& context);
SignalContext pop_signal_frame(Tracee& tracee, GuestMemory& memory, Registers& registers);

}  // namespace reprise
