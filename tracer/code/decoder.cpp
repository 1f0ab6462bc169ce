#include "tracer/code/decoder.hpp"

#include <Zydis/Decoder.h>

namespace reprise {
namespace {

ControlFlow get_control_flow(const ZydisDecodedInstruction& raw) {
    switch (raw.meta.category) {
        case ZYDIS_CATEGORY_CALL: return ControlFlow::call;
        case ZYDIS_CATEGORY_RET: return ControlFlow::stop;
        default: break;
    }
    switch (raw.mnemonic) {
        case ZYDIS_MNEMONIC_JMP:
            return raw.raw.imm[0].is_relative ? ControlFlow::jump : ControlFlow::indirect_jump;
        case ZYDIS_MNEMONIC_HLT:
        case ZYDIS_MNEMONIC_INT3:
        case ZYDIS_MNEMONIC_UD0:
        case ZYDIS_MNEMONIC_UD1:
        case ZYDIS_MNEMONIC_UD2: return ControlFlow::stop;
        default: return raw.raw.imm[0].is_relative ? ControlFlow::branch : ControlFlow::next;
    }
}

std::optional<ReplacedInstruction> decode_site(const ZydisDecodedInstruction& raw) {
    const auto destination = static_cast<uint8_t>(raw.raw.modrm.rm | raw.raw.rex.B << 3);
    const auto width = static_cast<uint8_t>(raw.operand_width / 8);
    switch (raw.mnemonic) {
        case ZYDIS_MNEMONIC_SYSCALL: return ReplacedInstruction{SiteKind::syscall, raw.length};
        case ZYDIS_MNEMONIC_RDTSC: return ReplacedInstruction{SiteKind::rdtsc, raw.length};
        case ZYDIS_MNEMONIC_RDTSCP: return ReplacedInstruction{SiteKind::rdtscp, raw.length};
        case ZYDIS_MNEMONIC_CPUID: return ReplacedInstruction{SiteKind::cpuid, raw.length};
        case ZYDIS_MNEMONIC_RDRAND:
            return ReplacedInstruction{SiteKind::rdrand, raw.length, destination, width};
        case ZYDIS_MNEMONIC_RDSEED:
            return ReplacedInstruction{SiteKind::rdseed, raw.length, destination, width};
        case ZYDIS_MNEMONIC_RDPID: return ReplacedInstruction{SiteKind::rdpid, raw.length, destination, 8};
        default: return std::nullopt;
    }
}

// `jcc` without prefixes. The other conditional jumps (loop, jrcxz, xbegin) have no near form to widen to.
bool is_unprefixed_jcc(const ZydisDecodedInstruction& raw) {
    return (raw.length == 2 && (raw.opcode & 0xf0) == 0x70) ||
           (raw.length == 6 && (raw.opcode & 0xf0) == 0x80);
}

bool touches_only_the_stack(const ZydisDecodedInstruction& raw) {
    if (!(raw.attributes & ZYDIS_ATTRIB_HAS_MODRM)) return raw.raw.disp.size == 0;
    if (raw.raw.modrm.mod == 3) return true;
    return (raw.attributes & ZYDIS_ATTRIB_HAS_SIB) && raw.raw.sib.base == 4 && raw.raw.sib.index == 4 &&
           raw.raw.rex.B == 0 && raw.raw.rex.X == 0;
}

bool never_faults(const ZydisDecodedInstruction& raw) {
    switch (raw.meta.category) {
        case ZYDIS_CATEGORY_COND_BR: return true;
        case ZYDIS_CATEGORY_BINARY:
            if (raw.mnemonic == ZYDIS_MNEMONIC_DIV || raw.mnemonic == ZYDIS_MNEMONIC_IDIV) return false;
            [[fallthrough]];
        case ZYDIS_CATEGORY_CMOV:
        case ZYDIS_CATEGORY_DATAXFER:
        case ZYDIS_CATEGORY_LOGICAL:
        case ZYDIS_CATEGORY_POP:
        case ZYDIS_CATEGORY_PUSH:
        case ZYDIS_CATEGORY_SHIFT: return touches_only_the_stack(raw);
        default: return raw.mnemonic == ZYDIS_MNEMONIC_LEA || raw.mnemonic == ZYDIS_MNEMONIC_LFENCE;
    }
}

bool is_locked(const ZydisDecodedInstruction& raw) {
    return (raw.attributes & ZYDIS_ATTRIB_HAS_LOCK) ||
           (raw.mnemonic == ZYDIS_MNEMONIC_XCHG && (raw.attributes & ZYDIS_ATTRIB_HAS_MODRM) &&
            raw.raw.modrm.mod != 3);
}

bool is_unlikely(const ZydisDecodedInstruction& raw) {
    return (raw.attributes & ZYDIS_ATTRIB_IS_PRIVILEGED) || raw.meta.category == ZYDIS_CATEGORY_IO ||
           raw.meta.category == ZYDIS_CATEGORY_IOSTRINGOP || raw.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR;
}

}  // namespace

const ZydisDecoder& get_long_mode_decoder() {
    static const ZydisDecoder decoder = [] {
        ZydisDecoder initialized;
        ZydisDecoderInit(&initialized, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
        return initialized;
    }();
    return decoder;
}

std::optional<Instruction> decode(std::string_view code, uint64_t address) {
    ZydisDecodedInstruction raw;
    if (ZYAN_FAILED(
            ZydisDecoderDecodeInstruction(&get_long_mode_decoder(), nullptr, code.data(), code.size(), &raw)))
        return std::nullopt;

    Instruction instruction{.address = address,
                            .length = raw.length,
                            .control = get_control_flow(raw),
                            .is_nop = raw.mnemonic == ZYDIS_MNEMONIC_NOP,
                            .is_locked = is_locked(raw),
                            .is_repeated = (raw.attributes & (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE |
                                                              ZYDIS_ATTRIB_HAS_REPNE)) != 0,
                            .never_faults = never_faults(raw),
                            .is_unlikely = is_unlikely(raw),
                            .site = decode_site(raw)};
    if (raw.raw.imm[0].is_relative) {
        instruction.target = instruction.end() + raw.raw.imm[0].value.u;
        instruction.displacement_offset = raw.raw.imm[0].offset;
        instruction.is_movable = instruction.control == ControlFlow::branch && is_unprefixed_jcc(raw);
        return instruction;
    }
    const bool is_rip_relative =
        (raw.attributes & ZYDIS_ATTRIB_HAS_MODRM) && raw.raw.modrm.mod == 0 && raw.raw.modrm.rm == 5;
    if (is_rip_relative && instruction.control == ControlFlow::next) {
        instruction.target = instruction.end() + static_cast<uint64_t>(raw.raw.disp.value);
        instruction.displacement_offset = raw.raw.disp.offset;
    }
    // Not movable: sites, locked instructions (lock traps need their addresses), and padding that hops may
    // use.
    instruction.is_movable =
        instruction.control == ControlFlow::next && !instruction.site && !instruction.is_locked &&
        (!instruction.is_nop || raw.length < near_jump_size) && raw.address_width == 64 &&
        !instruction.is_unlikely && raw.meta.category != ZYDIS_CATEGORY_INTERRUPT &&
        raw.meta.category != ZYDIS_CATEGORY_SYSCALL && raw.mnemonic != ZYDIS_MNEMONIC_ENDBR64;
    return instruction;
}

}  // namespace reprise
