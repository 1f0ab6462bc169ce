// The stub's side of the token. See detcore/abi/token.hpp.
#pragma once

#include "detcore/abi/token.hpp"
#include "detcore/stub/runtime/runtime.hpp"

namespace reprise::stub {

inline Slot& get_running_slot() { return *reinterpret_cast<Slot*>(running_slot_address); }

// Returns once the running thread has begun a step. `reads_clock` asks for a more exact clock.
void acquire_token(bool reads_clock);

void release_token();

// Nothing in the shared state may be touched before this. A direct handoff passes the token along.
inline void enter_shared_state(bool reads_clock) {
    SharedState& shared = get_shared_state();
    if (shared.token.is_active &&
        std::atomic_ref(shared.time_slice.thread).load(std::memory_order_relaxed) != get_running_slot())
        acquire_token(reads_clock);
}

}  // namespace reprise::stub
