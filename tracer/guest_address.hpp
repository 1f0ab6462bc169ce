// An address in a guest's memory, which the tracer must never use as a pointer.
#pragma once

#include <cstdint>

namespace reprise {

enum class GuestAddress : uint64_t { null = 0 };

constexpr uint64_t value(GuestAddress address) { return static_cast<uint64_t>(address); }
constexpr GuestAddress operator+(GuestAddress address, uint64_t size) {
    return GuestAddress{value(address) + size};
}
constexpr GuestAddress operator-(GuestAddress address, uint64_t size) {
    return GuestAddress{value(address) - size};
}
constexpr uint64_t operator-(GuestAddress high, GuestAddress low) { return value(high) - value(low); }

constexpr uint64_t page_size = 4096;
constexpr uint64_t page_floor(uint64_t offset) { return offset & ~(page_size - 1); }
constexpr uint64_t page_ceil(uint64_t offset) { return page_floor(offset + page_size - 1); }

}  // namespace reprise
