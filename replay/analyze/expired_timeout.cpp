#include "replay/analyze/expired_timeout.hpp"

#include <algorithm>
#include <ranges>

namespace reprise {
namespace {

bool is_completed_sleep(const Event& event) {
    return event.result == 0 && (event.call == SYS_nanosleep || event.call == SYS_clock_nanosleep);
}

bool is_expired_wait(const Event& event) {
    constexpr auto polls = std::to_array<uint16_t>(
        {SYS_poll, SYS_ppoll, SYS_select, SYS_pselect6, SYS_epoll_wait, SYS_epoll_pwait, SYS_epoll_pwait2});
    return event.result == -ETIMEDOUT || event.result == -EAGAIN || is_completed_sleep(event) ||
           (event.result == 0 && std::ranges::contains(polls, event.call));
}

bool sets_timer(const Event& event) {
    return event.call == SYS_alarm || event.call == SYS_setitimer || event.call == SYS_timer_settime;
}

}  // namespace

std::optional<ExpiredTimeout> find_expired_timeout(TrialRunner& trials, const RunOptions& options,
                                                   const std::vector<EventCollector::Match>& events,
                                                   GuestId thread, VirtualTime begin, VirtualTime end) {
    std::multimap<int64_t, const Event*, std::greater<>> by_duration;
    std::map<GuestId, VirtualTime> previous_times;
    const Event* last_timer = nullptr;
    for (const Event& event : events) {
        if (event.time > end) break;
        const auto [previous, is_first] = previous_times.try_emplace(event.thread, event.time);
        const int64_t wait_time = event.time - std::exchange(previous->second, event.time);
        if (sets_timer(event)) last_timer = &event;
        if (event.time <= begin) continue;
        if (event.call == call_signal && event.args[0] == SIGALRM && last_timer != nullptr)
            by_duration.emplace(event.time - last_timer->time, last_timer);
        if (event.thread != thread && wait_time >= millisecond / 2 && is_expired_wait(event))
            by_duration.emplace(wait_time, &event);
    }

    // A runtime's own threads wait all the time, so prefer a wait in the user's code.
    constexpr ptrdiff_t max_captured = 8;
    const auto longest = by_duration | std::views::take(max_captured);
    std::set<uint64_t> indexes;
    for (const auto& [duration, event] : longest) indexes.insert(event->index);
    const std::vector<CriticalEvent> captured = EventCollector::capture_stacks(trials, options, indexes);
    std::optional<ExpiredTimeout> found;
    for (const auto& [duration, event] : longest) {
        const auto critical = std::ranges::find(captured, event->index, &CriticalEvent::index);
        if (critical == captured.end()) continue;
        const bool is_in_user_code = critical->find_user_line() != nullptr;
        if (!found || is_in_user_code) found = {duration, is_completed_sleep(*event), *critical};
        if (is_in_user_code) break;
    }
    if (found) found->event.role = CriticalEvent::Role::timeout;
    return found;
}

std::optional<ExpiredTimeout> find_new_timeout(TrialRunner& trials, const Variation& failing,
                                               const Variation& passing) {
    const auto find_longest = [&trials](const Variation& variation) {
        const RunOptions options = trials.make_options(variation);
        std::optional<ExpiredTimeout> timeout =
            find_expired_timeout(trials, options, EventCollector::collect(trials, options, is_any_event),
                                 GuestId::none, VirtualTime::start, VirtualTime::never);
        return timeout && !timeout->is_sleep && timeout->event.find_user_line() != nullptr ? timeout
                                                                                           : std::nullopt;
    };
    std::optional<ExpiredTimeout> timeout = find_longest(failing);
    if (!timeout) return std::nullopt;
    const std::optional<ExpiredTimeout> usual = find_longest(passing);
    const bool is_usual = usual && format_frame(*usual->event.find_user_line(), true) ==
                                       format_frame(*timeout->event.find_user_line(), true);
    return is_usual ? std::nullopt : timeout;
}

}  // namespace reprise
