#include "detcore/stub/runtime/token.hpp"

namespace reprise::stub {
namespace {

// Waking a thread on another core takes longer than most steps.
bool spin_until(const Token& token, auto is_done) {
    for (uint32_t spins_left = token.spin_count; !is_done(); spins_left--) {
        if (spins_left == 0) return false;
        __builtin_ia32_pause();
    }
    return true;
}

// Returns at once unless the run follows the order of another.
void wait_at_gate(Token& token, ThreadState& thread) {
    const Actor own = to_stub_actor(thread.id);
    Actor next{};
    const auto is_open = [&] { return (next = token.next_actor) == own || next == Actor::any; };
    if (spin_until(token, is_open)) return;
    thread.is_at_gate = true;
    token.gate_sleeper_count++;
    while (!is_open())
        reprise::raw_syscall(SYS_futex, {to_word(&token.next_actor), FUTEX_WAIT_BITSET, to_word(next), 0, 0,
                                         get_gate_bits(own)});
    token.gate_sleeper_count--;
    thread.is_at_gate = false;
}

void lock_token(Token& token, Slot slot) {
    const uint32_t own_word = token_is_held | slot << token_slot_shift;
    if (spin_until(token, [&] { return try_lock_token(token, own_word); })) return;
    // A thread that has slept cannot know whether it was the only one.
    while (!try_lock_token(token, own_word | token_has_sleepers)) {
        uint32_t word = token.lock;
        if (word != 0 && token.lock.compare_exchange_strong(word, word | token_has_sleepers))
            reprise::raw_syscall(SYS_futex, {to_word(&token.lock), FUTEX_WAIT, word | token_has_sleepers});
    }
}

}  // namespace

void acquire_token(bool reads_clock) {
    SharedState& shared = get_shared_state();
    const Slot slot = get_running_slot();
    ThreadState& thread = shared.threads[slot];
    wait_at_gate(shared.token, thread);
    lock_token(shared.token, slot);
    shared.time_slice.thread = slot;
    begin_step(shared, to_stub_actor(thread.id), (reads_clock ? 100 : 500) * microsecond);
}

void release_token() {
    SharedState& shared = get_shared_state();
    if (needs_cycling(shared.timing_log)) upcall(UpcallKind::cycle_timing_log);
    // The tracer sleeps in waitpid, so only a stop wakes it. This thread's own next stop will do that anyway.
    const Actor next = find_next_actor(shared.timing_log);
    const bool is_tracer_next =
        next != Actor::any && next <= Actor::tracer && next != to_tracer_actor(get_current_thread().id);
    if (!is_tracer_next && try_release_token(shared, next)) return;
    shared.token.next_actor = next;
    shared.time_slice.thread = get_running_slot();
    shared.time_slice.request = StubRequest::token;
    call_tracer();
}

}  // namespace reprise::stub
