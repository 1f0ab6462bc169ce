#include "detcore/engine/idle_waiter.hpp"

#include "detcore/engine/deadlock.hpp"

namespace reprise {

// A run that follows a log skips its waits, unless it talks to a service that lives in real time.
void IdleWaiter::repeat_logged_wait() {
    const TimingEntry* entry = peek_entry(shared_.timing_log);
    if (entry == nullptr || options_.timing != Timing::real || !options_.has_external_access() ||
        options_.is_replay())
        return;
    const VirtualTime end = get_host_time(shared_.timing_log) + entry->value * microsecond;
    while (get_host_time(shared_.timing_log) < end) external_io_.poll_fds({});
}

bool IdleWaiter::wait_until(VirtualTime deadline) {
    if (token_.is_following()) {
        repeat_logged_wait();
        return true;
    }

    // Nobody waits for the processes that outlive the command.
    const bool skips_sleeps = options_.timing != Timing::real || tasks_.command_status;
    const bool awaits_signal = !options_.schedule_to_follow && is_waiting_for_external_signal(tasks_);
    constexpr unsigned signal_poll_interval = 64;
    for (unsigned round = deadline == VirtualTime::never ? 0 : 1;; round++) {
        if (round % signal_poll_interval == 0) external_io_.poll_host_signals();
        const int64_t time_left = deadline - get_host_time(shared_.timing_log);
        if (time_left <= 0) return true;
        if (!external_io_.has_signals() && !external_io_.may_receive_input()) {
            if (deadline == VirtualTime::never && !awaits_signal) return false;
            if (deadline != VirtualTime::never && skips_sleeps) {
                token_.skip_to(deadline + microsecond);
                return true;
            }
        }
        if (external_io_.poll_input(time_left)) return true;
    }
}

}  // namespace reprise
