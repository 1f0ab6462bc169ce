// How a run ended, as schedules and recordings keep it, and how far another run can follow it.
#pragma once

#include "replay/log/format.hpp"

namespace reprise {

struct RunOutcome {
    ExitReason ending = ExitReason::finished;
    int status = 0;
    std::string message;
    uint64_t events = 0;         // that another run can repeat
    bool was_truncated = false;  // ended externally after `events` events; a replay must stop there
    Schedule schedule;
};

auto fields(MaybeConst<RunOutcome> auto& it) {
    return std::tie(it.ending, it.status, it.message, it.events, it.was_truncated, it.schedule);
}

// Finds the outcome of the run whose events it is shown.
class OutcomeTracker {
public:
    void record_event(const Event& event);
    RunOutcome get_outcome(const RunResult& result) const;

private:
    uint64_t events_ = 0;
    bool host_has_killed_ = false;
};

// Makes the run follow `outcome.schedule`, and call on_stack at the truncation point.
void follow_outcome(const RunOutcome& outcome, RunOptions& options);

// Call from on_stack. If the recorded run was truncated after `event`, ends this run in the same way.
void stop_if_truncated_at(const RunOutcome& outcome, const Event& event);

}  // namespace reprise
