// The few functions of the C library that the compiler and the standard headers call.
#include <cstddef>
#include <cstdint>

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

void* memmove(void* to, const void* from, size_t size) {
    auto* target = static_cast<char*>(to);
    const auto* source = static_cast<const char*>(from);
    constexpr size_t min_rep_movsb_size = 256;
    if (reinterpret_cast<uintptr_t>(to) - reinterpret_cast<uintptr_t>(from) < size) {
        for (; size >= 8; size -= 8) __builtin_memmove(target + size - 8, source + size - 8, 8);
        for (; size > 0; size--) target[size - 1] = source[size - 1];
    } else if (size < min_rep_movsb_size) {
        for (; size >= 8; size -= 8, target += 8, source += 8) __builtin_memmove(target, source, 8);
        for (; size > 0; size--) *target++ = *source++;
    } else {
        asm volatile("rep movsb" : "+D"(target), "+S"(source), "+c"(size) : : "memory");
    }
    return to;
}

[[gnu::alias("memmove")]] void* memcpy(void* to, const void* from, size_t size);

void* memset(void* to, int byte, size_t size) {
    void* next = to;
    asm volatile("rep stosb" : "+D"(next), "+c"(size) : "a"(byte) : "memory");
    return to;
}

int memcmp(const void* left, const void* right, size_t size) {
    for (size_t i = 0; i < size; i++) {
        const int difference = static_cast<const uint8_t*>(left)[i] - static_cast<const uint8_t*>(right)[i];
        if (difference != 0) return difference;
    }
    return 0;
}

const void* memchr(const void* bytes, int byte, size_t size) {
    for (const auto* next = static_cast<const uint8_t*>(bytes); size > 0; size--, next++)
        if (*next == static_cast<uint8_t>(byte)) return next;
    return nullptr;
}

size_t strlen(const char* text) {
    size_t size = 0;
    while (text[size] != '\0') size++;
    return size;
}
}
// NOLINTEND(readability-identifier-naming)

// string_view::substr references this, but never calls it here.
namespace std {
[[noreturn]] void __throw_out_of_range_fmt(const char* /*format*/, ...) { __builtin_trap(); }  // NOLINT
}  // namespace std
