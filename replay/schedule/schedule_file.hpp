// A schedule as docs/formats.md describes it: no bytes of files or output, and no variable's value.
#pragma once

#include "base/unique_fd.hpp"
#include "replay/inputs/host_input_tracker.hpp"
#include "replay/schedule/run_outcome.hpp"
#include "replay/schedule/run_parameters.hpp"

namespace reprise {

// Which thread made which call. A run is on its schedule while these agree, whatever data it moves.
struct Step {
    GuestId thread = GuestId::none;
    uint16_t call = 0;

    bool operator==(const Step&) const = default;
};

struct SavedSchedule {
    RunParameters parameters;
    RunSetup setup;
    bool has_explicit_workdir = false;  // it was an option, and not just the caller's
    RunOutcome outcome;
    std::vector<HostInput> inputs;
    std::vector<std::string> rebound;
};

// Watches a run, and then writes its schedule.
class ScheduleWriter : public RunObserver {
public:
    explicit ScheduleWriter(const RunOptions& options);

    Subscriptions get_subscriptions() const override { return {.events = true}; }
    void on_event(const Event& event) override;

    // Call it after the watch's own finish().
    void save(const std::string& file, const RunResult& result, const HostInputTracker& watch);

private:
    void flush_steps();

    SavedSchedule saved_;
    OutcomeTracker outcome_;
    UniqueFd draft_;
    BlockWriter blocks_;
    Encoder steps_;
};

// Each throws an Error if the file is cut short, damaged or from a newer release.
SavedSchedule read_schedule(const std::string& file);

class StepReader {
public:
    explicit StepReader(std::string file);

    std::optional<Step> next();

private:
    BlockReader blocks_;
    Decoder block_{{}, {}};
    bool is_at_end_ = false;
};

}  // namespace reprise
