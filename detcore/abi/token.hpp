// The token: the right to use the shared state while several threads run. See docs/timing.md.
//
// Until it is activated, one thread runs at a time and needs none. From then on a thread takes it on entering
// the stub, and releases it on returning to user code. A thread that stops for the tracer instead leaves it
// to the tracer. The holder is TimeSlice::thread.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>

#include "detcore/abi/raw_syscall.hpp"
#include "detcore/abi/timing_log.hpp"

namespace reprise {

// The bits of Token::lock. Above them is the slot of the thread that has locked it, or zero for the tracer.
constexpr uint32_t token_is_held = 1;
constexpr uint32_t token_has_sleepers = 2;
constexpr uint32_t token_is_requested =
    4;  // by the tracer, which cannot sleep on it while the holder may stop
constexpr int token_slot_shift = 3;

// The stub's first variable: the slot of the thread that is running in the address space.
constexpr uint64_t running_slot_address = stub_variables_address;

inline bool try_lock_token(Token& token, uint32_t word) {
    uint32_t free = 0;
    return token.lock.load(std::memory_order_relaxed) == 0 && token.lock.compare_exchange_strong(free, word);
}

// Threads at the gate sleep on Token::next_actor, each with one bit of the futex bitset.
constexpr uint32_t get_gate_bits(Actor actor) {
    return actor == Actor::any ? FUTEX_BITSET_MATCH_ANY : 1U << (static_cast<uint32_t>(actor) % 32);
}

// Lets `next_actor` take the next step. Returns false, with the token still held, if the tracer has requested
// it.
inline bool try_release_token(SharedState& shared, Actor next_actor) {
    Token& token = shared.token;
    shared.time_slice.thread = 0;
    const bool is_new_actor = token.next_actor.load(std::memory_order_relaxed) != next_actor;
    if (is_new_actor) token.next_actor = next_actor;
    uint32_t word = token.lock.load(std::memory_order_relaxed);
    while ((word & token_is_requested) == 0 && !token.lock.compare_exchange_weak(word, 0)) continue;
    if (is_new_actor && token.gate_sleeper_count != 0)
        raw_syscall(SYS_futex, {to_word(&token.next_actor), FUTEX_WAKE_BITSET, INT32_MAX, 0, 0,
                                get_gate_bits(next_actor)});
    if ((word & token_is_requested) != 0) return false;
    if ((word & token_has_sleepers) != 0) raw_syscall(SYS_futex, {to_word(&token.lock), FUTEX_WAKE, 1});
    return true;
}

}  // namespace reprise
