#include "detcore/chaos/stepping.hpp"

#include <algorithm>

#include "tracer/code/decoder.hpp"
#include "tracer/code/displaced_code.hpp"
#include "tracer/code/instruction_effects.hpp"
#include "tracer/code/runtime_code.hpp"

namespace reprise {
namespace {

bool is_near_stack_top(GuestAddress address, const Registers& registers) {
    constexpr uint64_t red_zone = 128;
    return value(address) - (registers.rsp - red_zone) < page_size;
}

bool may_be_detoured(const Patcher& patcher, Thread& thread, GuestAddress address) {
    return patcher.find_original_address(address) ||
           precedes_patch_site(read_code(thread.process.memory, address));
}

}  // namespace

NextInstruction decode_next_instruction(const Patcher& patcher, Thread& thread) {
    using Kind = NextInstruction::Kind;
    const GuestAddress rip{thread.registers.rip};
    std::array<char, max_instruction_length> bytes{};
    const std::string_view code(
        bytes.data(), thread.process.memory.read_some(rip, std::as_writable_bytes(std::span(bytes))));
    const std::optional<Instruction> instruction = decode(code, value(rip));
    if (!instruction || instruction->site || traps_or_sees_flags(code) ||
        thread.ptrace.segment.is_in_stub(rip))
        return {Kind::barrier};
    if (instruction->control == ControlFlow::jump || instruction->control == ControlFlow::indirect_jump)
        return {Kind::jump};
    if (instruction->control == ControlFlow::branch && instruction->target <= value(rip) &&
        !may_be_detoured(patcher, thread, rip))
        return {.kind = Kind::plain, .loop_exit = GuestAddress{instruction->end()}};
    if (instruction->never_faults) return {Kind::plain};

    const InstructionEffects effects = decode_effects(std::as_bytes(std::span(code)), thread.registers);
    if (effects.reads.empty() && effects.writes.empty()) return {Kind::plain};
    const GuestAddress data = (effects.reads.empty() ? effects.writes : effects.reads).front().start;
    if (patcher.find_original_address(data)) return {Kind::barrier};
    const GuestAddress original = patcher.find_original_address(rip).value_or(rip);
    const bool may_be_shared =
        instruction->control == ControlFlow::next && !is_near_stack_top(data, thread.registers);
    const bool is_unlocked_update = !effects.is_atomic && effects.writes.size() == 1 &&
                                    effects.reads == effects.writes &&
                                    effects.writes.front().size <= sizeof(uint64_t);
    return {Kind::access,
            {original, may_be_shared, is_runtime_code(thread.process.address_space->code, original), data,
             !effects.writes.empty(), is_unlocked_update ? effects.writes.front().size : 0},
            instruction->control == ControlFlow::stop};
}

GuestAddress find_locked_address(Thread& thread, char first_byte) {
    std::array<std::byte, max_instruction_length> code{};
    thread.process.memory.read_some(GuestAddress{thread.registers.rip}, code);
    code[0] = static_cast<std::byte>(first_byte);
    const InstructionEffects effects = decode_effects(code, thread.registers);
    return effects.writes.empty() ? GuestAddress::null : effects.writes.front().start;
}

// On its way to the loader, a call that is not bound yet has pushed two more words.
std::optional<GuestAddress> find_return_address(Thread& thread) {
    std::array<GuestAddress, 3> words{};
    thread.process.memory.read_some(GuestAddress{thread.registers.rsp},
                                    std::as_writable_bytes(std::span(words)));
    const MappedCode& code = thread.process.address_space->code;
    for (const GuestAddress word : {words[0], words[2]})
        if (code.find_mapping(word) != nullptr)
            return is_runtime_code(code, word) ? std::nullopt : std::optional(word);
    return std::nullopt;
}

bool single_step(Thread& thread) {
    for (;;) {
        thread.tracee.step();
        thread.ptrace.stop_count++;
        if (thread.tracee.wait_for_stop().kind != Stop::Kind::signal) continue;
        const siginfo_t info = thread.tracee.get_signal_info();
        // A step that begins in a system call only leaves it.
        if (info.si_signo == SIGTRAP && info.si_code == TRAP_BRKPT) continue;
        if (!is_fault(info)) {
            thread.queue_host_signal(info);
            continue;
        }
        if (info.si_signo != SIGTRAP) return false;
        thread.registers = thread.tracee.get_registers();
        return true;
    }
}

}  // namespace reprise
