// The quick hash behind digests, inode numbers and the guest's entropy. Stored logs depend on its values.
#pragma once

#define XXH_INLINE_ALL
#define XXH_NO_XXH3
#include <xxhash.h>

#include <cstdint>
#include <string_view>

namespace reprise {

inline uint64_t hash_bytes(uint64_t seed, const void* bytes, size_t size) { return XXH64(bytes, size, seed); }
inline uint64_t hash_text(uint64_t seed, std::string_view text) {
    return hash_bytes(seed, text.data(), text.size());
}

template <typename... Words>
uint64_t hash_words(Words... words) {
    const uint64_t all[] = {static_cast<uint64_t>(words)...};
    return hash_bytes(0, all, sizeof all);
}

}  // namespace reprise
