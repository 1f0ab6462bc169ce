// The ChaCha20 block function, with the original 64-bit counter and 64-bit nonce.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

namespace reprise {

using EntropyKey = std::array<uint8_t, 32>;
using ChaChaBlock = std::array<uint32_t, 16>;

inline ChaChaBlock generate_chacha20_block(const EntropyKey& key, uint64_t counter, uint64_t nonce) {
    ChaChaBlock input{0x61707865, 0x3320646e, 0x79622d32, 0x6b206574};  // "expand 32-byte k"
    std::memcpy(&input[4], key.data(), key.size());
    std::memcpy(&input[12], &counter, sizeof counter);
    std::memcpy(&input[14], &nonce, sizeof nonce);

    ChaChaBlock state = input;
    const auto apply_quarter_round = [&state](size_t a, size_t b, size_t c, size_t d) {
        state[d] = std::rotl(state[d] ^ (state[a] += state[b]), 16);
        state[b] = std::rotl(state[b] ^ (state[c] += state[d]), 12);
        state[d] = std::rotl(state[d] ^ (state[a] += state[b]), 8);
        state[b] = std::rotl(state[b] ^ (state[c] += state[d]), 7);
    };
    for (int round = 0; round < 20; round += 2) {
        for (size_t i = 0; i < 4; i++) apply_quarter_round(i, 4 + i, 8 + i, 12 + i);
        for (size_t i = 0; i < 4; i++)
            apply_quarter_round(i, 4 + (i + 1) % 4, 8 + (i + 2) % 4, 12 + (i + 3) % 4);
    }
    for (size_t i = 0; i < state.size(); i++) state[i] += input[i];
    return state;
}

}  // namespace reprise
