// Observes a run that follows a schedule on the live file system, and detects changed inputs and divergence.
#pragma once

#include <functional>

#include "replay/schedule/schedule_file.hpp"

namespace reprise {

// Applies the saved run's parameters to `options`. Each variable gets the value, from `options` or Reprise's
// own environment, that matches the recorded digest.
void follow_schedule(const SavedSchedule& saved, RunOptions& options);

// A side is empty if its run had ended.
struct ScheduleDivergence {
    uint64_t event = 0;
    std::optional<Step> planned;
    std::optional<Step> taken;
    std::string description;  // of the event taken
};

class ScheduleFollower : public RunObserver {
public:
    // Called once for a path, at the open that finds it changed or else at the end.
    using ChangeListener = std::function<void(const HostInputChange&)>;

    ScheduleFollower(const std::string& file, const SavedSchedule& saved, const RunOptions& options,
                     ChangeListener on_change);

    Subscriptions get_subscriptions() const override { return {.events = true, .first_accesses = true}; }
    void on_event(const Event& event) override;
    void on_first_access(const FirstAccess& first_access) override;
    void on_stack(const Event& event, const Stack& stack) override;

    // Call it after the watch's own finish(). Returns all the changes, with the inputs of only one run.
    std::vector<HostInputChange> finish(const RunResult& result, const HostInputTracker& watch);

    const std::optional<ScheduleDivergence>& get_divergence() const { return divergence_; }
    bool has_reached_end() const { return events_ >= saved_.outcome.events; }

private:
    std::optional<Sha256Digest> hash_content(const FirstAccess& first_access) const;
    void report(const HostInputChange& change);

    const SavedSchedule& saved_;
    HostInputSet recorded_;
    PathSet unlisted_;  // no part of their directories' content
    StepReader steps_;
    ChangeListener on_change_;
    PathSet reported_;
    uint64_t events_ = 0;
    std::optional<ScheduleDivergence> divergence_;
};

}  // namespace reprise
