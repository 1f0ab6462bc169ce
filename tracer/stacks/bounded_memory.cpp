#include "tracer/stacks/bounded_memory.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace reprise {

void BoundedMemory::charge(uint64_t size) {
    if (size > budget_) throw BadAddress{};
    budget_ -= size;
}

void BoundedMemory::copy(GuestAddress from, std::span<std::byte> into) {
    constexpr uint64_t min_read_cost = 16;
    charge(std::max(into.size(), min_read_cost));
    while (!into.empty()) {
        const uint64_t start = page_floor(value(from));
        auto page = pages_.find(start);
        if (page == pages_.end()) {
            charge(page_size);
            page = pages_.emplace(start, memory_.read_bytes(GuestAddress{start}, page_size)).first;
        }
        const uint64_t offset = value(from) - start;
        const size_t size = std::min(into.size(), page_size - offset);
        std::memcpy(into.data(), page->second.data() + offset, size);
        into = into.subspan(size);
        from = from + size;
    }
}

std::string BoundedMemory::read_bytes(GuestAddress from, uint64_t size) {
    charge(size);
    return memory_.read_bytes(from, size);
}

std::string BoundedMemory::read_c_string(GuestAddress from) {
    std::string text;
    while (const char character = read<char>(from + text.size())) text += character;
    return text;
}

std::u32string BoundedMemory::read_characters(GuestAddress from, uint64_t length, unsigned width) {
    if (width > sizeof(char32_t)) throw BadAddress{};
    charge(length);
    const std::string bytes = read_bytes(from, length * width);
    std::u32string characters(length, 0);
    for (size_t i = 0; i < length; i++) std::memcpy(&characters[i], &bytes[i * width], width);
    return characters;
}

uint64_t BoundedMemory::read_leb128(GuestAddress& cursor) {
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        const uint64_t byte = read<uint8_t>(std::exchange(cursor, cursor + 1));
        number |= (byte & 0x7f) << shift;
        if (byte < 0x80) return number;
    }
    throw BadAddress{};
}

std::string encode_utf8(std::u32string_view characters) {
    std::string text;
    for (size_t i = 0; i < characters.size(); i++) {
        char32_t code = characters[i];
        if (code >> 10 == 0x36 && i + 1 < characters.size() && characters[i + 1] >> 10 == 0x37)
            code = 0x10000 + ((code & 0x3ff) << 10) + (characters[++i] & 0x3ff);
        if (code >> 11 == 0x1b || code > 0x10ffff) code = 0xfffd;
        const int continuation_count = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
        const char32_t prefix = continuation_count == 0 ? 0 : 0xff80U >> continuation_count;
        text += static_cast<char>(prefix | code >> (6 * continuation_count));
        for (int shift = 6 * (continuation_count - 1); shift >= 0; shift -= 6)
            text += static_cast<char>(0x80 | (code >> shift & 0x3f));
    }
    return text;
}

}  // namespace reprise
