#include "replay/analyze/reordered_calls.hpp"

#include <algorithm>

namespace reprise {
namespace {

bool looks_up_name(const Event& event) {
    return event.call == SYS_connect || event.use == PathUse::lookup || event.use == PathUse::open;
}

}  // namespace

std::optional<ReorderedCalls> find_reordered_calls(TrialRunner& trials, RunOptions options,
                                                   const std::vector<EventCollector::Match>& events,
                                                   const AppliedSwitch& delay) {
    // A run with no switch at all hands off between threads, which changes its clock and temporary names.
    std::ranges::replace(options.chaos.switches, delay.change, Switch{});
    using CallKey = std::pair<uint16_t, std::string>;
    std::map<CallKey, std::vector<bool>> undelayed_failures;
    for (const EventCollector::Match& event :
         EventCollector::collect(trials, std::move(options), looks_up_name))
        undelayed_failures[{event.call, event.owned_path}].push_back(event.result < 0);

    std::map<CallKey, size_t> occurrences;
    for (auto event = events.begin(); event != events.end(); ++event) {
        // The delayed thread may still have to give up an interpreter's lock.
        const bool has_resumed = event->index > delay.after_event &&
                                 event->thread == delay.change.at.thread && !is_scheduling_call(*event);
        if (has_resumed) break;
        if (!looks_up_name(*event)) continue;
        const CallKey key{event->call, event->owned_path};
        const std::vector<bool>& failures = undelayed_failures[key];
        const size_t occurrence = occurrences[key]++;
        if (occurrence >= failures.size() || failures[occurrence] == (event->result < 0)) continue;
        if (event->call == SYS_connect) return ReorderedCalls{event->index};
        const auto change = std::find_if(event, events.end(), [&](const EventCollector::Match& other) {
            return other.thread != event->thread && other.owned_path == event->owned_path &&
                   changes_file(other);
        });
        if (change != events.end()) return ReorderedCalls{event->index, change->index};
    }
    return std::nullopt;
}

}  // namespace reprise
