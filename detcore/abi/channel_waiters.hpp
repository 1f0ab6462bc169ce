// The threads that wait on channels. Like those on futexes, they are woken with no stop.
#pragma once

#include "detcore/abi/shared_state.hpp"

namespace reprise {

// Longest waiting first.
inline void wake_channel_waiters(SharedState& shared, Channels channels) {
    shared.channel_waiters.erase_if([&](const ChannelWaiter& waiter) {
        if ((waiter.channels & channels) == 0) return false;
        shared.woken.push_back(waiter.thread);
        return true;
    });
}

inline void dispatch_channel_activity(SharedState& shared) {
    if (const Channels activity = std::exchange(shared.time_slice.activity, 0))
        wake_channel_waiters(shared, activity);
}

// Adds the current thread. Its own pending notifications must not wake it.
inline void add_channel_waiter(SharedState& shared, Channels channels) {
    dispatch_channel_activity(shared);
    if (channels != 0) shared.channel_waiters.push_back({channels, shared.time_slice.thread});
}

inline void remove_channel_waiter(SharedState& shared, Slot thread) {
    shared.channel_waiters.erase_if(
        [thread](const ChannelWaiter& waiter) { return waiter.thread == thread; });
}

}  // namespace reprise
