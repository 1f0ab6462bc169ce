#include "detcore/code/trapped_instructions.hpp"

#include <asm/processor-flags.h>

#include "detcore/abi/entropy.hpp"
#include "detcore/abi/raw_syscall.hpp"
#include "detcore/process/signals.hpp"
#include "tracer/code/displaced_code.hpp"

namespace reprise {

std::optional<ReplacedInstruction> find_trapped_instruction(Patcher& patcher, Thread& thread,
                                                            const siginfo_t& fault, bool is_in_guarded_code) {
    Process& process = thread.process;
    const GuestAddress site{thread.registers.rip};
    if (fault.si_signo == SIGILL)
        return patcher.find_replaced_instruction(process.memory, process.address_space->code, site);
    if (is_in_guarded_code && to_word(fault.si_addr) == value(site)) {
        const std::optional<Instruction> instruction = decode(read_code(process.memory, site), value(site));
        return instruction && instruction->site && instruction->site->kind != SiteKind::syscall
                   ? instruction->site
                   : std::nullopt;
    }
    if (fault.si_signo != SIGSEGV || fault.si_code != SI_KERNEL) return std::nullopt;
    std::array<char, 3> bytes{};
    const std::string_view code(bytes.data(),
                                process.memory.read_some(site, std::as_writable_bytes(std::span(bytes))));
    if (code.starts_with("\x0f\x31")) return ReplacedInstruction{SiteKind::rdtsc, 2};
    if (code == "\x0f\x01\xf9") return ReplacedInstruction{SiteKind::rdtscp, 3};
    return std::nullopt;
}

void emulate_random(EventStream& events, Thread& thread, const ReplacedInstruction& instruction) {
    Registers& registers = thread.registers;
    auto& destination = registers.*registers_by_number[instruction.destination % registers_by_number.size()];
    // Only a 16-bit result leaves the rest of its register alone.
    if (instruction.width != 2) destination = 0;
    if (instruction.kind != SiteKind::rdpid) {
        generate_random_bytes(thread.shared, &destination,
                              std::min<size_t>(instruction.width, sizeof destination));
        registers.eflags &= ~(X86_EFLAGS_OF | X86_EFLAGS_SF | X86_EFLAGS_ZF | X86_EFLAGS_AF | X86_EFLAGS_PF);
        registers.eflags |= X86_EFLAGS_CF;
        events.emit(thread, call_random, {}, static_cast<int64_t>(destination));
    }
    registers.rip += instruction.length;
}

void forward_fault(const Patcher& patcher, Signals& signals, Thread& thread, const siginfo_t& fault) {
    if (const auto original = patcher.find_original_address(GuestAddress{thread.registers.rip}))
        thread.registers.rip = value(*original);
    siginfo_t info = make_siginfo(fault.si_signo, fault.si_code);
    info.si_addr = fault.si_addr;
    signals.force(thread, info);
}

}  // namespace reprise
