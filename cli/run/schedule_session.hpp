// --record-preemptions-to and --replay-preemptions-from.
#pragma once

#include "cli/arguments/command_line.hpp"
#include "replay/schedule/schedule_follower.hpp"

namespace reprise {

struct ScheduleFlags {
    std::optional<std::string> record_to;
    std::optional<std::string> follow_from;
};

void add_schedule_flags(CommandLine& line, ScheduleFlags& flags);

class ScheduleSession {
public:
    // Reads the schedule to follow, and makes `options` follow it. They must outlive this object.
    ScheduleSession(ScheduleFlags flags, RunOptions& options);

    // If true, finish() must be called.
    bool is_enabled() const { return flags_.record_to || flags_.follow_from; }

    // For a run that is about to begin. Of several, the first is checked and the last is saved.
    std::vector<RunObserver*> make_observers();

    // Returns the host inputs that differ from the followed schedule's.
    std::vector<HostInputChange> finish(const RunResult& result, const HostInputTracker& tracker);

    // `status` is what Reprise would otherwise exit with.
    int adjust_exit_status(int status) const;

private:
    void print_divergence(const ScheduleDivergence& divergence) const;

    ScheduleFlags flags_;
    const RunOptions& options_;
    SavedSchedule followed_;
    std::optional<ScheduleFollower> follower_;
    std::optional<ScheduleWriter> writer_;
    std::vector<std::string> changed_paths_;
    bool was_started_differently_ = false;
};

}  // namespace reprise
