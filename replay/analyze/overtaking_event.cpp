#include "replay/analyze/overtaking_event.hpp"

#include <ranges>

#include "replay/analyze/shrink.hpp"
#include "replay/analyze/switch_mover.hpp"

namespace reprise {
namespace {

// Makes the `release` switch at ever later points, and returns it at the last that prevents the flip.
SwitchMover find_last_release(TrialRunner& trials, const Variation& flipping, std::vector<SwitchPoint> points,
                              Switch release) {
    for (SwitchPoint& point : points)
        if (std::ranges::contains(flipping.switches, point, &Switch::at)) point.steps++;
    const auto release_at = [&](uint64_t index) {
        release.at = points[index];
        return SwitchMover(trials, flipping, release, false);
    };
    return release_at(bisect(0, points.size(), [&](uint64_t index) {
        SwitchMover mover = release_at(index);
        return mover.keeps_outcome(points[index]) || !mover.is_reached(points[index]);
    }));
}

std::optional<CriticalEvent> find_event_during_delay(TrialRunner& trials, const Variation& flipping,
                                                     const AppliedSwitch& delayed, bool may_race_in_memory) {
    if (delayed.overtakers.empty()) return std::nullopt;
    SwitchMover mover =
        find_last_release(trials, flipping, delayed.overtakers, {.next = delayed.change.at.thread});
    if (!may_race_in_memory || !mover.advance_by_instructions())
        if (auto call = find_next_syscall(trials, flipping, mover.get_point())) return call;
    return mover.find_code_location();
}

// An interpreter passes its global lock on only after the delay, and again only at its next check.
std::optional<CriticalEvent> find_event_after_interpreter_switch(TrialRunner& trials, Variation flipping,
                                                                 const AppliedSwitch& delayed) {
    const GuestId thread = delayed.change.at.thread;
    // Leaves some of the run's budget of delay for the release.
    Variation shorter = flipping;
    for (Switch& change : shorter.switches) change.delay /= 2;
    if (trials.flips_outcome(shorter)) flipping = std::move(shorter);

    std::vector<SwitchPoint> points;
    for (const Event& event : EventCollector::collect(trials, trials.make_options(flipping), is_any_event)) {
        if (event.index <= delayed.after_event) continue;
        if (event.thread == thread && !is_scheduling_call(event)) break;
        if (event.thread != thread) points.push_back({event.thread, event.number - 1});
    }
    if (points.empty()) return std::nullopt;

    // Long enough for the delayed thread to ask for the lock in turn.
    SwitchMover mover =
        find_last_release(trials, flipping, points, {.delay = 50 * millisecond, .next = thread});
    if (!mover.advance_by_instructions()) return std::nullopt;
    std::optional<CriticalEvent> event =
        find_next_syscall(trials, mover.get_variation_after_step(), mover.get_point());
    if (!event || event->find_user_line() == nullptr) return std::nullopt;
    event->call = event->resource = {};
    event->index--;
    return event;
}

// The first access that the user's code makes to the delayed thread's memory operand during the delay.
std::optional<CriticalEvent> find_conflicting_access(TrialRunner& trials, const Variation& flipping,
                                                     const AppliedSwitch& delayed) {
    RunOptions options = trials.make_options(flipping);
    options.watched_switch = delayed.change.at;
    EventCollector watch(nullptr);
    for (const StackSample& access : trials.run(std::move(options), &watch).result.conflicting_accesses) {
        CriticalEvent event = watch.describe_sample(access);
        event.resource = describe_data(delayed);
        if (event.find_user_line() != nullptr) return event;
    }
    return std::nullopt;
}

}  // namespace

// The outcome can be settled earlier than the user's code races, by a language runtime's own scheduling: Go
// has readied a goroutine, or CPython has asked for its global lock.
Overtaking find_overtaking(TrialRunner& trials, const Variation& flipping, const AppliedSwitch& delayed,
                           bool may_race_in_memory) {
    const std::optional<CriticalEvent> event =
        find_event_during_delay(trials, flipping, delayed, may_race_in_memory);
    if (!event || !may_race_in_memory) return {event};
    if (has_script_frame(event->stack) && event->call.starts_with("futex")) {
        if (auto later = find_event_after_interpreter_switch(trials, flipping, delayed)) return {later, true};
    } else if (event->find_user_line() == nullptr && !describe_data(delayed).empty()) {
        if (auto access = find_conflicting_access(trials, flipping, delayed)) return {access};
    }
    return {event};
}

}  // namespace reprise
