#include "replay/analyze/event_collector.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "detcore/abi/syscall_types.hpp"

namespace reprise {
namespace {

std::string describe_resource(const Event& event) {
    if (!event.path.empty()) return std::string(event.path);
    if (event.call == SYS_futex) return fmt::format("the futex at {:#x}", event.args[0]);
    if (event.call < syscall_limit && syscall_arg_kinds[event.call][0] == ArgKind::fd)
        return fmt::format("descriptor {}", event.args[0]);
    return {};
}

}  // namespace

void EventCollector::on_event(const Event& event) {
    event_count_ = event.index;
    if (!filter_ || !filter_(event)) return;
    Match& match = matches_.emplace_back(event, std::string(event.path));
    match.path = match.path2 = match.peer = {};
}

void EventCollector::on_stack(const Event& event, const Stack& stack) {
    critical_events_.push_back({event.index, event.thread, get_command(event.thread, event.index),
                                describe_event(event), stack, describe_resource(event)});
}

std::vector<std::string> EventCollector::get_command(GuestId thread, uint64_t after_event) const {
    const auto last = std::find_if(thread_starts_.rbegin(), thread_starts_.rend(), [&](const auto& start) {
        return start.second.thread == thread && start.first <= after_event;
    });
    return last != thread_starts_.rend() ? last->second.command : std::vector<std::string>();
}

CriticalEvent EventCollector::describe_sample(const StackSample& sample) const {
    return {.index = sample.after_event,
            .thread = sample.thread,
            .command = get_command(sample.thread, sample.after_event),
            .stack = sample.stack};
}

std::vector<EventCollector::Match> EventCollector::collect(TrialRunner& trials, RunOptions options,
                                                           Filter filter) {
    EventCollector collector(std::move(filter));
    trials.run(std::move(options), &collector);
    return std::move(collector.matches_);
}

std::vector<CriticalEvent> EventCollector::capture_stacks(TrialRunner& trials, RunOptions options,
                                                          std::set<uint64_t> events) {
    if (events.empty()) return {};
    EventCollector watch(nullptr);
    options.stack_events = std::move(events);
    trials.run(std::move(options), &watch);
    return std::move(watch.critical_events_);
}

bool is_scheduling_call(const Event& event) {
    return event.call == SYS_futex || event.call == SYS_clock_gettime;
}

}  // namespace reprise
