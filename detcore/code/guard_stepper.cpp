#include "detcore/code/guard_stepper.hpp"

#include <asm/processor-flags.h>

#include "tracer/code/displaced_code.hpp"

namespace reprise {
namespace {

bool contains_code(const GuardedMemory& guard, uint64_t address) {
    return std::ranges::any_of(guard.code, [&](const GuardedCode& range) { return range.contains(address); });
}

void clear_pushed_trap_flag(Thread& thread) {
    GuestMemory& memory = thread.process.memory;
    const GuestAddress top{thread.registers.rsp};
    memory.store(top, memory.read<uint64_t>(top) & ~uint64_t{X86_EFLAGS_TF});
}

}  // namespace

void set_protection(Thread& thread, uint64_t address, uint64_t size, uint32_t protection) {
    thread.inject_syscall(SYS_mprotect, {address, size, protection});
    thread.registers.orig_rax = no_syscall;
    thread.tracee.set_registers(thread.registers);
}

std::optional<Stop> step_instruction(Thread& thread) {
    thread.tracee.step();
    const Stop stop = thread.tracee.wait_for_stop();
    thread.ptrace.stop_count++;
    thread.registers = thread.tracee.get_registers();
    if (stop.kind != Stop::Kind::signal || stop.signal != SIGTRAP) return stop;
    // TRAP_BRKPT is the return from an injected system call.
    const int reason = thread.tracee.get_signal_info().si_code;
    return reason == TRAP_TRACE || reason == TRAP_BRKPT ? std::nullopt : std::optional(stop);
}

std::optional<AccessFault> read_access_fault(Thread& thread, const siginfo_t& info) {
    if (info.si_signo != SIGSEGV || info.si_code != SEGV_ACCERR) return std::nullopt;
    return AccessFault{to_word(info.si_addr),
                       thread.process.memory.read<GuardedMemory>(guarded_memory_address)};
}

bool has_entered_guarded_code(const Thread& thread, const AccessFault& fault) {
    // An instruction may straddle the start of a range.
    return fault.address - thread.registers.rip < max_instruction_length &&
           contains_code(fault.guard, fault.address);
}

std::optional<Stop> step_through_guarded_code(Thread& thread, GuardedMemory guard) {
    constexpr uint32_t stops_per_fault = 4;
    GuestMemory& memory = thread.process.memory;
    for (const GuardedCode& range : guard.code)
        set_protection(thread, range.begin, range.size, range.protection);
    guard.stop_count += stops_per_fault * guard.code.size();

    std::optional<Stop> stop;
    bool keeps_guard = false;
    for (bool has_entered = false; !stop && guard.stop_count++ < thread.shared.settings.guard_stop_limit;) {
        const uint64_t rip = thread.registers.rip;
        const std::string code = read_code(memory, GuestAddress{rip});
        const std::optional<Instruction> instruction = decode(code, rip);
        const bool is_inside = contains_code(guard, rip);
        if (!instruction || (is_inside && instruction->site && instruction->site->kind == SiteKind::syscall))
            break;
        has_entered |= is_inside;
        keeps_guard = has_entered && (!is_inside || instruction->site);
        if (keeps_guard) break;
        stop = step_instruction(thread);
        if (const bool is_pushf = code.starts_with('\x9c'); is_pushf && !stop && thread.registers.rip != rip)
            clear_pushed_trap_flag(thread);
    }

    // After a popf, the kernel takes the trap flag for the guest's own.
    thread.registers.eflags &= ~uint64_t{X86_EFLAGS_TF};
    thread.tracee.set_registers(thread.registers);
    if (!keeps_guard) guard.code.clear();
    for (const GuardedCode& range : guard.code)
        set_protection(thread, range.begin, range.size, range.get_guard_protection());
    memory.store(guarded_memory_address, guard);
    return stop;
}

}  // namespace reprise
