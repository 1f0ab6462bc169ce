// The guest's random bytes: one stream for each thread, so that one thread's draws do not shift another's.
#pragma once

#include "detcore/abi/hash.hpp"
#include "detcore/abi/shared_state.hpp"

namespace reprise {

// No two threads of a run have the same id, so it serves as the nonce.
inline void draw_keyed_entropy(const EntropyKey& key, ThreadState& thread, void* buffer, size_t size) {
    for (size_t offset = 0; offset < size; offset += sizeof(ChaChaBlock)) {
        const ChaChaBlock block =
            generate_chacha20_block(key, thread.random_word_count++, static_cast<uint64_t>(thread.id));
        std::memcpy(static_cast<char*>(buffer) + offset, block.data(), std::min(sizeof block, size - offset));
    }
}

inline void generate_random_bytes(SharedState& shared, void* buffer, size_t size) {
    ThreadState& thread = shared.get_current_thread();
    if (shared.settings.has_entropy_key)
        return draw_keyed_entropy(shared.settings.entropy_key, thread, buffer, size);
    const uint64_t seed = shared.are_seeds_active() ? shared.settings.rng_seed : 0;
    for (size_t offset = 0; offset < size; offset += sizeof(uint64_t)) {
        const uint64_t word = hash_words(seed, thread.id, thread.random_word_count++);
        std::memcpy(static_cast<char*>(buffer) + offset, &word, std::min(sizeof word, size - offset));
    }
}

}  // namespace reprise
