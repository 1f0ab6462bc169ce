// The owners (F_SETOWN) that are signalled when a descriptor with O_ASYNC becomes ready.
//
// The kernel detects readiness and signals the tracer's thread, which blocks those signals and forwards them
// between time slices.
#pragma once

#include "detcore/abi/shared_state.hpp"

namespace reprise {

// The real-time signals above those of glibc and the Ticker.
constexpr int first_carrier_signal = 35;

struct AsyncOwner {
    Slot description;
    uint64_t serial;
    f_owner_ex owner;  // with a guest id
    int signal;        // as F_SETSIG has it

    // siginfo identifies only the descriptor number, so descriptions with the same number use different
    // signals.
    int carrier_signal;  // zero without O_ASYNC
    Fd fd;

    bool has_urgent_data;  // the tracer has yet to send SIGURG
};

struct AsyncOwnerTable {
    pid_t tracer;
    FixedVector<AsyncOwner, 4096> entries;

    void remove_closed(SharedState& shared) {
        entries.erase_if([&](const AsyncOwner& entry) {
            return shared.descriptions[entry.description].serial != entry.serial;
        });
    }
};

}  // namespace reprise
