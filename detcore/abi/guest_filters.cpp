// Built into both the stub and the tracer.
#include "detcore/abi/guest_filters.hpp"

#include <linux/audit.h>

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

namespace reprise {
namespace {

uint32_t apply_bpf_operation(unsigned operation, uint32_t left, uint32_t right) {
    switch (operation) {
        case BPF_ADD: return left + right;
        case BPF_SUB: return left - right;
        case BPF_MUL: return left * right;
        case BPF_DIV: return left / right;
        case BPF_OR: return left | right;
        case BPF_AND: return left & right;
        case BPF_XOR: return left ^ right;
        case BPF_LSH: return left << right % 32;
        case BPF_RSH: return left >> right % 32;
        default: return -left;
    }
}

uint32_t get_jump_distance(const sock_filter& jump, uint32_t left, uint32_t right) {
    switch (BPF_OP(jump.code)) {
        case BPF_JEQ: return left == right ? jump.jt : jump.jf;
        case BPF_JGT: return left > right ? jump.jt : jump.jf;
        case BPF_JGE: return left >= right ? jump.jt : jump.jf;
        case BPF_JSET: return (left & right) != 0 ? jump.jt : jump.jf;
        default: return jump.k;
    }
}

// Terminates and stays in bounds for any `program`.
uint32_t run_bpf_program(std::span<const sock_filter> program, const seccomp_data& data) {
    const auto words = std::bit_cast<std::array<uint32_t, sizeof data / sizeof(uint32_t)>>(data);
    std::array<uint32_t, BPF_MEMWORDS> memory{};
    uint32_t a = 0;
    uint32_t x = 0;
    for (size_t index = 0; index < program.size(); index++) {
        const sock_filter instruction = program[index];
        const uint32_t k = instruction.k;
        const uint32_t operand = BPF_SRC(instruction.code) == BPF_X ? x : k;
        const auto load = [&]() -> uint32_t {
            switch (BPF_MODE(instruction.code)) {
                case BPF_ABS: return words[k / sizeof k % words.size()];
                case BPF_MEM: return memory[k % memory.size()];
                case BPF_LEN: return sizeof data;
                default: return k;
            }
        };
        switch (BPF_CLASS(instruction.code)) {
            case BPF_LD: a = load(); break;
            case BPF_LDX: x = load(); break;
            case BPF_ST: memory[k % memory.size()] = a; break;
            case BPF_STX: memory[k % memory.size()] = x; break;
            case BPF_ALU:
                if (BPF_OP(instruction.code) == BPF_DIV && operand == 0) return SECCOMP_RET_KILL_THREAD;
                a = apply_bpf_operation(BPF_OP(instruction.code), a, operand);
                break;
            case BPF_JMP: index += get_jump_distance(instruction, a, operand); break;
            case BPF_RET: return BPF_RVAL(instruction.code) == BPF_A ? a : k;
            default: a = x = BPF_MISCOP(instruction.code) == BPF_TAX ? a : x;
        }
    }
    return SECCOMP_RET_KILL_PROCESS;
}

// `remaining_count` instructions follow `instruction`.
bool is_valid_bpf_instruction(const sock_filter& instruction, size_t remaining_count) {
    const uint32_t k = instruction.k;
    const unsigned operation = BPF_OP(instruction.code);
    const bool has_constant = BPF_SRC(instruction.code) == BPF_K;
    switch (instruction.code) {
        case BPF_LD | BPF_ABS: return k < sizeof(seccomp_data) && k % sizeof k == 0;
        case BPF_LD | BPF_MEM:
        case BPF_LDX | BPF_MEM:
        case BPF_ST:
        case BPF_STX: return k < BPF_MEMWORDS;
        case BPF_JMP | BPF_JA: return k < remaining_count;
        case BPF_LD:
        case BPF_LDX:
        case BPF_LD | BPF_LEN:
        case BPF_LDX | BPF_LEN:
        case BPF_ALU | BPF_NEG:
        case BPF_RET:
        case BPF_RET | BPF_A:
        case BPF_MISC | BPF_TAX:
        case BPF_MISC | BPF_TXA: return true;
        default: break;
    }
    if (instruction.code > UINT8_MAX) return false;
    if (BPF_CLASS(instruction.code) == BPF_JMP)
        return operation != BPF_JA && operation <= BPF_JSET &&
               std::max(instruction.jt, instruction.jf) < remaining_count;
    if (BPF_CLASS(instruction.code) != BPF_ALU) return false;
    if (has_constant && operation == BPF_DIV) return k != 0;
    if (has_constant && (operation == BPF_LSH || operation == BPF_RSH)) return k < 32;
    return operation <= BPF_RSH || operation == BPF_XOR;
}

}  // namespace

bool is_valid_filter(std::span<const sock_filter> program) {
    for (size_t index = 0; index < program.size(); index++)
        if (!is_valid_bpf_instruction(program[index], program.size() - index - 1)) return false;
    return !program.empty() && program.size() <= BPF_MAXINSNS && BPF_CLASS(program.back().code) == BPF_RET;
}

std::span<const sock_filter> GuestFilterTable::get_program(Slot filter) {
    const uint32_t first = std::min(filters[filter].first_instruction, instructions.size());
    return {instructions.begin() + first,
            std::min(filters[filter].instruction_count, instructions.size() - first)};
}

uint32_t GuestFilterTable::evaluate(Slot filter, uint64_t number, uint64_t return_address,
                                    const SyscallArgs& args) {
    seccomp_data data{static_cast<int>(number), AUDIT_ARCH_X86_64, return_address};
    std::ranges::copy(args, data.args);
    const auto get_rank = [](uint32_t verdict) {
        return static_cast<int32_t>(verdict & SECCOMP_RET_ACTION_FULL);
    };
    uint32_t verdict = SECCOMP_RET_ALLOW;
    for (Slot newer = filters.get_last_used_slot() + 1; filter != 0 && filter < newer;
         newer = std::exchange(filter, filters[filter].previous))
        verdict = std::ranges::min(verdict, run_bpf_program(get_program(filter), data), {}, get_rank);
    return verdict;
}

}  // namespace reprise
