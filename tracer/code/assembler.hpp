// Builds the machine code of a trampoline, for a known address.
#pragma once

#include <cstring>
#include <span>
#include <vector>

#include "tracer/code/site.hpp"
#include "tracer/guest_address.hpp"

namespace reprise {

class Assembler {
public:
    explicit Assembler(GuestAddress start) : start_(start) {}

    std::span<const uint8_t> code() const { return code_; }
    GuestAddress get_address() const { return start_ + code_.size(); }
    bool is_in_range() const { return is_in_range_; }

    void emit(std::initializer_list<uint8_t> bytes) { code_.insert(code_.end(), bytes); }

    void emit_address(GuestAddress address) {
        for (int shift = 0; shift < 64; shift += 8)
            code_.push_back(static_cast<uint8_t>(value(address) >> shift));
    }

    // An instruction that ends with its distance from `target`.
    void emit_relative(std::initializer_list<uint8_t> opcode, GuestAddress target) {
        emit(opcode);
        emit({0, 0, 0, 0});
        set_displacement(code_.size() - 4, target);
    }

    // Copies the instruction at `original`, adjusting its displacement to keep the same target.
    void emit_relocated(std::span<const uint8_t> instruction, uint8_t displacement_offset,
                        GuestAddress original) {
        const auto target = [&](int64_t distance) {
            return original + instruction.size() + static_cast<uint64_t>(distance);
        };
        if (displacement_offset != 0 && instruction.size() == short_jump_size) {
            emit_relative({0x0f, static_cast<uint8_t>(instruction[0] + 0x10)},
                          target(static_cast<int8_t>(instruction[1])));
            return;
        }
        code_.insert(code_.end(), instruction.begin(), instruction.end());
        if (displacement_offset == 0) return;
        int32_t distance = 0;
        std::memcpy(&distance, &instruction[displacement_offset], sizeof distance);
        set_displacement(code_.size() - instruction.size() + displacement_offset, target(distance));
    }

private:
    // Fills in a displacement of the last instruction.
    void set_displacement(size_t field, GuestAddress target) {
        const auto distance = static_cast<int64_t>(target - get_address());
        const auto narrow = static_cast<int32_t>(distance);
        is_in_range_ &= narrow == distance;
        std::memcpy(&code_[field], &narrow, sizeof narrow);
    }

    GuestAddress start_;
    std::vector<uint8_t> code_;
    bool is_in_range_ = true;
};

}  // namespace reprise
