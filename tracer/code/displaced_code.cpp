#include "tracer/code/displaced_code.hpp"

#include <algorithm>

namespace reprise {

std::string read_code(GuestMemory& memory, GuestAddress address) {
    std::string code(Site::max_path_size + max_instruction_length, '\0');
    memory.read_some(address, std::as_writable_bytes(std::span(code)));
    return code;
}

bool precedes_patch_site(std::string_view code) {
    constexpr std::array sites{"\x0f\x05", "\x0f\x0b", "\x0f\x31", "\x0f\x01\xf9"};
    return std::ranges::any_of(sites, [&](const char* site) { return code.contains(site); });
}

bool traps_or_sees_flags(std::string_view code) {
    return code.starts_with("\x0f\x0b") || std::string_view("\x9c\x9d\xcc\xcd").contains(code[0]);
}

std::vector<Instruction> plan_displacement(std::string_view code, GuestAddress address) {
    // JIT compilers read and rewrite the 64-bit immediates in their code.
    constexpr uint8_t movabs_size = 10;
    std::vector<Instruction> displaced;
    for (size_t size = 0; size < near_jump_size; size += displaced.back().length) {
        const std::optional<Instruction> next = decode(code.substr(size), value(address + size));
        if (!next || next->length == movabs_size) return {};
        const bool ends_with_jump =
            next->control == ControlFlow::jump && size + next->length >= near_jump_size;
        if (!next->is_movable && !next->is_locked && !ends_with_jump) return {};
        displaced.push_back(*next);
    }
    return displaced;
}

}  // namespace reprise
