// Guest memory for the readers of a language runtime's data structures, which may be corrupt or cyclic.
#pragma once

#include <unordered_map>

#include "tracer/guest_memory.hpp"

namespace reprise {

// Every read throws BadAddress if the memory is unmapped or the budget is exhausted. A loop that reads in
// each iteration therefore terminates. The budget counts bytes, not time, so that a stack is reproducible.
class BoundedMemory {
public:
    explicit BoundedMemory(GuestMemory& memory) : memory_(memory) {}

    template <typename T>
    T read(GuestAddress from) {
        T object;
        copy(from, std::as_writable_bytes(std::span(&object, 1)));
        return object;
    }

    GuestAddress read_pointer(GuestAddress from) { return read<GuestAddress>(from); }
    std::string read_bytes(GuestAddress from, uint64_t size);
    std::string read_c_string(GuestAddress from);

    // Reads `length` code points of `width` bytes each.
    std::u32string read_characters(GuestAddress from, uint64_t length, unsigned width);

    // An unsigned LEB128 number. Advances `cursor` past it.
    uint64_t read_leb128(GuestAddress& cursor);

private:
    void charge(uint64_t size);
    void copy(GuestAddress from, std::span<std::byte> into);

    GuestMemory& memory_;
    std::unordered_map<uint64_t, std::string> pages_;
    uint64_t budget_ = uint64_t{128} << 20;
};

// Longer names of functions and files are truncated.
constexpr uint64_t max_name_length = 1024;

// Joins UTF-16 surrogate pairs. An unpaired surrogate becomes U+FFFD.
std::string encode_utf8(std::u32string_view characters);

constexpr int64_t decode_zigzag(uint64_t number) {
    return static_cast<int64_t>((number >> 1) ^ -(number & 1));
}

}  // namespace reprise
