#include "tracer/signal_frame.hpp"

#include <asm/processor-flags.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "tracer/stub/interface.hpp"

namespace reprise {
namespace {

// The kernel's rt_sigframe.
struct HandlerFrame {
    GuestAddress return_address;
    uint64_t flags;
    GuestAddress link;
    stack_t alternate_stack;
    std::array<uint64_t, 18> general;
    uint16_t cs, gs, fs, ss;
    uint64_t error, trap, old_mask, fault_address;
    GuestAddress float_state;
    std::array<uint64_t, 8> reserved;
    uint64_t mask;
    siginfo_t info;
};

constexpr std::array frame_register_order = {
    &Registers::r8,  &Registers::r9,  &Registers::r10, &Registers::r11, &Registers::r12, &Registers::r13,
    &Registers::r14, &Registers::r15, &Registers::rdi, &Registers::rsi, &Registers::rbp, &Registers::rbx,
    &Registers::rdx, &Registers::rax, &Registers::rcx, &Registers::rsp, &Registers::rip, &Registers::eflags,
};

// XSAVE's standard layout, up to the protection keys. Guests are not granted the AMX tiles that follow.
struct FloatState {
    std::array<std::byte, 464> legacy;
    _fpx_sw_bytes software_bytes;
    uint64_t features_in_use;
    std::array<std::byte, 2176> components;
    uint32_t end_magic;
};
constexpr size_t saved_size = offsetof(FloatState, end_magic);
constexpr uint64_t saved_features = 0x3ff;
constexpr uint64_t x87_and_sse = 0x3;
static_assert(sizeof(HandlerFrame) + sizeof(FloatState) + 64 + 16 <= signal_frame_size);

FloatState save_float_state(Tracee& tracee) {
    const std::vector<std::byte> xsave_area = tracee.get_extended_state();
    FloatState state{};
    std::memcpy(&state, xsave_area.data(), std::min(xsave_area.size(), saved_size));
    uint64_t enabled = 0;  // ptrace stores XCR0 where a signal frame has _fpx_sw_bytes
    std::memcpy(&enabled, &state.software_bytes, sizeof enabled);
    state.software_bytes = {FP_XSTATE_MAGIC1, saved_size + sizeof state.end_magic, enabled & saved_features,
                            saved_size};
    state.features_in_use = (state.features_in_use & saved_features) | x87_and_sse;
    state.end_magic = FP_XSTATE_MAGIC2;
    return state;
}

void reset_float_state(Tracee& tracee) { tracee.set_float_registers({.cwd = 0x37f, .mxcsr = 0x1f80}); }

void restore_float_state(Tracee& tracee, GuestMemory& memory, GuestAddress from) {
    if (from == GuestAddress::null) return reset_float_state(tracee);
    const auto legacy = memory.read<user_fpregs_struct>(from);
    uint32_t magic = 0;
    std::memcpy(&magic, reinterpret_cast<const char*>(&legacy) + offsetof(FloatState, software_bytes),
                sizeof magic);
    if (magic != FP_XSTATE_MAGIC1) return tracee.set_float_registers(legacy);
    std::vector<std::byte> xsave_area = tracee.get_extended_state();
    memory.read(from, std::span(xsave_area).first(std::min(xsave_area.size(), saved_size)));
    if (!tracee.set_extended_state(xsave_area)) throw BadAddress{};
}

}  // namespace

void push_signal_frame(Tracee& tracee, GuestMemory& memory, Registers& registers, const HandlerCall& call,
                       const siginfo_t& info, const SignalContext& context) {
    const GuestAddress float_state{(value(call.stack_top) - sizeof(FloatState)) & ~uint64_t{63}};
    const GuestAddress start = GuestAddress{(value(float_state) - sizeof(HandlerFrame)) & ~uint64_t{15}} - 8;
    if (start < call.stack_limit) throw BadAddress{};

    constexpr uint64_t has_xstate_and_ss = 0x7;
    constexpr uint64_t page_fault = 14;
    const bool faulted = (info.si_signo == SIGSEGV || info.si_signo == SIGBUS) && info.si_code > 0;
    HandlerFrame frame{.return_address = call.restorer,
                       .flags = has_xstate_and_ss,
                       .alternate_stack = context.alternate_stack,
                       .cs = static_cast<uint16_t>(registers.cs),
                       .ss = static_cast<uint16_t>(registers.ss),
                       .trap = faulted ? page_fault : 0,
                       .old_mask = context.mask,
                       .fault_address = faulted ? reinterpret_cast<uint64_t>(info.si_addr) : 0,
                       .float_state = float_state,
                       .mask = context.mask,
                       .info = info};
    for (size_t i = 0; i < frame_register_order.size(); i++)
        frame.general[i] = registers.*frame_register_order[i];
    memory.store(float_state, save_float_state(tracee));
    memory.store(start, frame);

    reset_float_state(tracee);
    registers.rip = value(call.handler);
    registers.rsp = value(start);
    registers.rdi = static_cast<uint64_t>(info.si_signo);
    registers.rsi = value(start) + offsetof(HandlerFrame, info);
    registers.rdx = value(start) + offsetof(HandlerFrame, flags);
    registers.rax = 0;
    registers.eflags &= ~(X86_EFLAGS_DF | X86_EFLAGS_TF | X86_EFLAGS_RF);
}

SignalContext pop_signal_frame(Tracee& tracee, GuestMemory& memory, Registers& registers) {
    // The handler's `ret` took the return address off.
    const auto frame = memory.read<HandlerFrame>(GuestAddress{registers.rsp} - 8);
    restore_float_state(tracee, memory, frame.float_state);
    for (size_t i = 0; i < frame_register_order.size(); i++)
        registers.*frame_register_order[i] = frame.general[i];
    return {frame.mask, frame.alternate_stack};
}

}  // namespace reprise
