#include "detcore/stub/runtime/handoff.hpp"

#include <atomic>

#include "detcore/stub/runtime/runtime.hpp"

// See tracer/stub/entry.S.
extern "C" [[noreturn, gnu::visibility("hidden")]] void park(uint32_t* own, uint32_t* next);

namespace reprise::stub {

void try_handoff() {
    TimeSlice& time_slice = get_shared_state().time_slice;
    ThreadState& current = get_current_thread();
    current.wait.accepts_handoff = true;
    time_slice.deadline = std::min(time_slice.deadline, current.wait.deadline);
    if (!time_slice.may_hand_off || is_time_slice_over(get_shared_state()) ||
        get_shared_state().woken.empty())
        return;
    const Slot slot = *get_shared_state().woken.begin();
    ThreadState& next = get_shared_state().threads[slot];
    if (slot == time_slice.thread || !next.wait.accepts_handoff ||
        get_deliverable_signals(get_shared_state(), next) != 0)
        return;
    if (get_shared_state().token.is_active) {
        if (get_shared_state().is_group_busy(next, time_slice.thread)) return;
        std::ranges::replace(get_shared_state().running, time_slice.thread, slot);
        next.yield_time = current.yield_time;
    }

    get_shared_state().woken.erase(get_shared_state().woken.begin());
    remove_channel_waiter(get_shared_state(), slot);
    next.wait.accepts_handoff = false;
    time_slice.handoff_threads.erase_if([&](Slot other) { return other == slot; });
    time_slice.handoff_threads.push_back(time_slice.thread);
    current.parked_frame = get_frame();
    current.parked = 1;
    if (next.parked == 0) time_slice.request = StubRequest::handoff;
    // The watchdog reads these two while we run.
    std::atomic_ref(time_slice.thread).store(slot, std::memory_order_release);
    park(&current.parked, next.parked != 0 ? &next.parked : nullptr);
}

}  // namespace reprise::stub
