#include "detcore/preemption/check_trampoline.hpp"

#include <sys/user.h>

#include "tracer/code/assembler.hpp"

namespace reprise {
namespace {

// The check uses only mov, lea, fxsave, crc32 and jrcxz, none of which changes a flag.
class CheckAssembler {
public:
    explicit CheckAssembler(GuestAddress start)
        : out(start), saved_rax_(GuestAddress{page_floor(value(start)) + check_mapping_size - page_size}) {}

    Assembler out;

    void emit_save() {
        out.emit_relative({0x48, 0x89, 0x05}, saved_rax_);      // mov %rax, saved_rax
        out.emit_relative({0x48, 0x89, 0x0d}, saved_rax_ + 8);  // mov %rcx, saved_rcx
    }

    void emit_restore() {
        out.emit_relative({0x48, 0x8b, 0x05}, saved_rax_);
        out.emit_relative({0x48, 0x8b, 0x0d}, saved_rax_ + 8);
    }

    // Jumps to `target` when the countdown reaches zero.
    void emit_countdown(GuestAddress target) {
        out.emit_relative({0x48, 0x8b, 0x0d}, saved_rax_ + countdown_offset);  // mov countdown, %rcx
        out.emit({0x48, 0x8d, 0x49, 0xff});                                    // lea -1(%rcx), %rcx
        out.emit_relative({0x48, 0x89, 0x0d}, saved_rax_ + countdown_offset);  // mov %rcx, countdown
        out.emit({0xe3, 2, 0xeb, near_jump_size});  // jrcxz to the jump, and otherwise over it
        out.emit_relative({0xe9}, target);
    }

    GuestAddress get_countdown_address() const { return saved_rax_ + countdown_offset; }

    void emit_clear_crc() { out.emit({0xb9, 0, 0, 0, 0}); }  // mov $0, %ecx

    // In the order of ExecutionPoint::register_mask, so rax is read before anything overwrites it.
    void emit_register_crc(uint8_t number) {
        const auto low_bits = static_cast<uint8_t>(number & 7);
        const bool is_extended = (number & 8) != 0;
        if (number >= 16) {
            out.emit({0x66, is_extended ? uint8_t{0x4c} : uint8_t{0x48}, 0x0f, 0x7e,
                      static_cast<uint8_t>(0xc0 | low_bits << 3)});  // movq %xmmN, %rax
            emit_rax_crc();
        } else if (number == 1) {
            out.emit_relative({0xf2, 0x48, 0x0f, 0x38, 0xf1, 0x0d},
                              saved_rax_ + 8);  // crc32q saved_rcx, %rcx
        } else {
            out.emit({0xf2, is_extended ? uint8_t{0x49} : uint8_t{0x48}, 0x0f, 0x38, 0xf1,
                      static_cast<uint8_t>(0xc8 | low_bits)});
        }
    }

    void emit_x87_crc() {
        const GuestAddress area = saved_rax_ + 512;
        out.emit_relative({0x48, 0x0f, 0xae, 0x05}, area);  // fxsave64 area
        for (uint64_t number = 0; number < 8; number++)
            emit_word_crc(value(area + offsetof(user_fpregs_struct, st_space) + 16 * number));
    }

    void emit_word_crc(uint64_t address) {
        out.emit({0x48, 0xa1});  // movabs address, %rax
        out.emit_address(GuestAddress{address});
        emit_rax_crc();
    }

    void emit_jump_unless_equal(uint32_t expected_crc, GuestAddress target) {
        const auto bytes = std::bit_cast<std::array<uint8_t, 4>>(-expected_crc);
        out.emit({0x8d, 0x89, bytes[0], bytes[1], bytes[2], bytes[3]});  // lea -expected_crc(%rcx), %ecx
        out.emit({0xe3, near_jump_size});                                // jrcxz over the jump
        out.emit_relative({0xe9}, target);
    }

private:
    static constexpr uint64_t countdown_offset = 16;

    void emit_rax_crc() { out.emit({0xf2, 0x48, 0x0f, 0x38, 0xf1, 0xc8}); }  // crc32q %rax, %rcx

    GuestAddress saved_rax_;
};

}  // namespace

std::optional<CheckTrampoline> assemble_check(const ExecutionPoint& point, std::string_view code,
                                              std::span<const Instruction> displaced, GuestAddress start,
                                              bool counts_passes) {
    CheckTrampoline trampoline;
    GuestAddress match{};
    // The first pass finds the addresses of the match and mismatch paths, and the second one jumps to them.
    for (const bool is_last_pass : {false, true}) {
        CheckAssembler check(start);
        Assembler& out = check.out;
        check.emit_save();
        if (counts_passes) check.emit_countdown(match);
        trampoline.countdown = check.get_countdown_address();
        check.emit_clear_crc();
        for (uint8_t number = 0; number < 32; number++)
            if ((point.register_mask >> number & 1) != 0) check.emit_register_crc(number);
        if (point.checks_x87) check.emit_x87_crc();
        check.emit_jump_unless_equal(point.register_crc, trampoline.mismatch);
        for (const uint64_t address : point.word_addresses) check.emit_word_crc(address);
        check.emit_jump_unless_equal(point.word_crc, trampoline.mismatch);
        match = out.get_address();
        check.emit_restore();
        out.emit({0xcc});
        trampoline.mismatch = out.get_address();

        check.emit_restore();
        for (const Instruction& instruction : displaced) {
            const GuestAddress original{instruction.address};
            trampoline.copies[original] = out.get_address();
            const auto* bytes = reinterpret_cast<const uint8_t*>(&code[instruction.address - point.address]);
            if (instruction.control == ControlFlow::jump) {
                out.emit_relative({0xe9}, GuestAddress{instruction.target});
            } else {
                out.emit_relocated({bytes, instruction.length}, instruction.displacement_offset, original);
            }
        }
        out.emit_relative({0xe9}, GuestAddress{displaced.back().end()});
        if (is_last_pass && (!out.is_in_range() || out.code().size() > page_size)) return std::nullopt;
        trampoline.code.assign_range(out.code());
    }
    return trampoline;
}

std::vector<int32_t> list_jump_distances(std::span<const Instruction> displaced) {
    // All are invalid in 64-bit mode. As the top byte, they reach from 96 MiB to 1.5 GiB, in both directions.
    constexpr std::array<uint8_t, 16> invalid_opcodes{0x06, 0xea, 0x07, 0x0e, 0x16, 0x17, 0x1e, 0x1f,
                                                      0x27, 0x2f, 0xce, 0x37, 0x3f, 0x60, 0x61, 0x9a};
    std::vector<int32_t> distances;
    for (const uint8_t top_byte : invalid_opcodes) {
        std::array<uint8_t, 4> bytes{0, 0, 0, top_byte};
        for (const Instruction& inner : displaced.subspan(1))
            if (const uint64_t index = inner.address - displaced.front().address - 1; index < 3)
                bytes[index] = invalid_opcodes.front();
        distances.push_back(std::bit_cast<int32_t>(bytes));
    }
    return distances;
}

}  // namespace reprise
