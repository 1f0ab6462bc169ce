#include "tracer/code/instruction_effects.hpp"

#include <Zydis/Decoder.h>
#include <Zydis/Register.h>

#include <array>

#include "tracer/code/decoder.hpp"

namespace reprise {
namespace {

bool is_vector_register(ZydisRegister name) {
    switch (ZydisRegisterGetClass(name)) {
        case ZYDIS_REGCLASS_X87:
        case ZYDIS_REGCLASS_MMX:
        case ZYDIS_REGCLASS_XMM:
        case ZYDIS_REGCLASS_YMM:
        case ZYDIS_REGCLASS_ZMM:
        case ZYDIS_REGCLASS_TMM:
        case ZYDIS_REGCLASS_MASK: return true;
        default:
            return name == ZYDIS_REGISTER_MXCSR || name == ZYDIS_REGISTER_X87CONTROL ||
                   name == ZYDIS_REGISTER_X87STATUS || name == ZYDIS_REGISTER_X87TAG;
    }
}

bool saves_or_restores_state(const ZydisDecodedInstruction& raw) {
    return raw.meta.category == ZYDIS_CATEGORY_XSAVE || raw.meta.category == ZYDIS_CATEGORY_XSAVEOPT;
}

// These name none of the registers that they use.
bool uses_all_vector_registers(const ZydisDecodedInstruction& raw) {
    return saves_or_restores_state(raw) || raw.meta.isa_ext == ZYDIS_ISA_EXT_X87 ||
           raw.meta.isa_ext == ZYDIS_ISA_EXT_MMX || raw.meta.isa_set == ZYDIS_ISA_SET_FXSAVE ||
           raw.meta.isa_set == ZYDIS_ISA_SET_FXSAVE64 || raw.mnemonic == ZYDIS_MNEMONIC_VZEROUPPER ||
           raw.mnemonic == ZYDIS_MNEMONIC_VZEROALL;
}

// The whole of the general register that `name` is a part of; 0 for any other.
uint64_t get_general_register(ZydisRegister name, const user_regs_struct& r) {
    const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15) return 0;
    const std::array values = {r.rax, r.rcx, r.rdx, r.rbx, r.rsp, r.rbp, r.rsi, r.rdi,
                               r.r8,  r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15};
    return values[whole - ZYDIS_REGISTER_RAX];
}

using Operands = std::span<const ZydisDecodedOperand>;

// The implicit offset that the instruction adds to its operand's address.
uint64_t get_implied_offset(const ZydisDecodedInstruction& raw, Operands operands,
                            const ZydisDecodedOperand& memory, const user_regs_struct& registers) {
    const uint64_t size = memory.size / 8U;
    const bool is_hidden = memory.visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN;
    const bool is_on_stack = memory.mem.base == ZYDIS_REGISTER_RSP;
    if (is_on_stack && is_hidden && (memory.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)) return -size;
    switch (raw.mnemonic) {
        case ZYDIS_MNEMONIC_POP: return is_on_stack && !is_hidden ? size : 0;
        case ZYDIS_MNEMONIC_XLAT: return registers.rax & 0xff;
        case ZYDIS_MNEMONIC_BT:
        case ZYDIS_MNEMONIC_BTC:
        case ZYDIS_MNEMONIC_BTR:
        case ZYDIS_MNEMONIC_BTS: {
            // A bit number in a register is signed, and reaches beyond the operand.
            if (operands[1].type != ZYDIS_OPERAND_TYPE_REGISTER) return 0;
            const int unused = 64 - memory.size;
            const auto bit =
                static_cast<int64_t>(get_general_register(operands[1].reg.value, registers) << unused) >>
                unused;
            return static_cast<uint64_t>(bit >> 3) & -size;
        }
        default: return 0;
    }
}

MemoryRange get_operand_range(const ZydisDecodedInstruction& raw, Operands operands,
                              const ZydisDecodedOperand& operand, const user_regs_struct& registers) {
    const auto& memory = operand.mem;
    const bool is_relative = memory.base == ZYDIS_REGISTER_RIP || memory.base == ZYDIS_REGISTER_EIP;
    uint64_t address =
        (is_relative ? registers.rip + raw.length : get_general_register(memory.base, registers)) +
        get_general_register(memory.index, registers) * memory.scale +
        static_cast<uint64_t>(memory.disp.value) + get_implied_offset(raw, operands, operand, registers);
    if (raw.address_width == 32 && memory.base != ZYDIS_REGISTER_RSP) address &= UINT32_MAX;
    if (memory.segment == ZYDIS_REGISTER_FS) address += registers.fs_base;
    if (memory.segment == ZYDIS_REGISTER_GS) address += registers.gs_base;
    return {GuestAddress{address}, operand.size / 8U};
}

// Hints have a memory operand that need not be mapped, and a repeat of none does nothing.
bool has_no_memory_access(const ZydisDecodedInstruction& raw, const user_regs_struct& registers) {
    constexpr auto repeats = ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE;
    return raw.mnemonic == ZYDIS_MNEMONIC_NOP || raw.meta.category == ZYDIS_CATEGORY_PREFETCH ||
           ((raw.attributes & repeats) && registers.rcx == 0);
}

}  // namespace

InstructionEffects decode_effects(std::span<const std::byte> code, const user_regs_struct& registers) {
    ZydisDecodedInstruction raw;
    std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> all_operands;
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&get_long_mode_decoder(), code.data(), code.size(), &raw,
                                           all_operands.data())))
        return {};
    const Operands operands(all_operands.data(), raw.operand_count);

    InstructionEffects effects{.length = raw.length,
                               .is_syscall = raw.mnemonic == ZYDIS_MNEMONIC_SYSCALL,
                               .touches_vector_registers = uses_all_vector_registers(raw),
                               .is_atomic = (raw.attributes & ZYDIS_ATTRIB_HAS_LOCK) != 0};
    if (has_no_memory_access(raw, registers)) return effects;
    for (const ZydisDecodedOperand& operand : operands) {
        if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER)
            effects.touches_vector_registers |= is_vector_register(operand.reg.value);
        if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY) continue;
        effects.has_unknown_ranges |=
            operand.mem.type == ZYDIS_MEMOP_TYPE_VSIB || saves_or_restores_state(raw);
        if (operand.mem.type != ZYDIS_MEMOP_TYPE_MEM) continue;
        effects.is_atomic |= raw.mnemonic == ZYDIS_MNEMONIC_XCHG;
        const MemoryRange range = get_operand_range(raw, operands, operand, registers);
        if (operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ) effects.reads.push_back(range);
        if (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) effects.writes.push_back(range);
    }
    return effects;
}

}  // namespace reprise
