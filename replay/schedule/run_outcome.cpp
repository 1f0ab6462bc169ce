#include "replay/schedule/run_outcome.hpp"

#include <csignal>

namespace reprise {

// A kill by the host happens at no reproducible point.
void OutcomeTracker::record_event(const Event& event) {
    host_has_killed_ |= event.call == call_exited && event.source == Source::external_signal;
    if (!host_has_killed_) events_ = event.index;
}

RunOutcome OutcomeTracker::get_outcome(const RunResult& result) const {
    const bool ended_by_itself = result.exit_reason == ExitReason::finished ||
                                 result.exit_reason == ExitReason::deadlock ||
                                 result.exit_reason == ExitReason::refused;
    RunOutcome outcome{
        result.exit_reason, result.status, result.message, events_, host_has_killed_ || !ended_by_itself,
        result.schedule};
    // A SIGKILL is logged when detected, in the middle of a time slice; a replay would deliver it too early.
    std::erase_if(outcome.schedule.external_events, [](const ExternalEvent& event) {
        return event.kind == ExternalEvent::Kind::signal && event.size == SIGKILL;
    });
    return outcome;
}

void follow_outcome(const RunOutcome& outcome, RunOptions& options) {
    options.schedule_to_follow = outcome.schedule;
    if (outcome.was_truncated) options.stack_events.insert(outcome.events);
}

void stop_if_truncated_at(const RunOutcome& outcome, const Event& event) {
    if (outcome.was_truncated && event.index == outcome.events)
        throw RunEnded{outcome.ending, outcome.message};
}

}  // namespace reprise
