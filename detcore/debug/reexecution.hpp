// Serves a Debugger from copies of checkpoints, while the replay itself stays at the furthest point reached.
#pragma once

#include "detcore/debug/checkpoint_store.hpp"
#include "detcore/debug/interval_runner.hpp"

namespace reprise {

class Reexecution {
public:
    Reexecution(Debugger& debugger, ActiveRequest& request, const IntervalLog& log,
                CheckpointStore& checkpoints)
        : debugger_(debugger), request_(request), log_(log), checkpoints_(checkpoints) {}

    // For a request that restores a checkpoint. Returns when the Debugger has run past the end of the log.
    // `replayed` is the process itself. Throws a CheckpointFailure.
    void run(const Process& replayed);

private:
    struct Bookmark {
        uint64_t interval = 0;
        std::unique_ptr<ProcessCopy> copy;
    };

    void run_from_checkpoint();
    void restore(ProcessCopy& checkpoint);
    void save_checkpoint_if_due(uint64_t interval);
    void run_interval(uint64_t interval, bool is_at_bookmark);
    Registers wait_for_interval_end(uint64_t interval, std::optional<PointSearch>& end_search);
    void handle_stop(DebugStop stop);

    Debugger& debugger_;
    ActiveRequest& request_;
    const IntervalLog& log_;
    CheckpointStore& checkpoints_;
    const Process* replayed_ = nullptr;
    Bookmark bookmark_;

    std::unique_ptr<ProcessCopy> copy_;
    std::optional<IntervalRunner> runner_;
    std::chrono::nanoseconds checkpoint_time_{};  // see LoggedInterval::start_time
};

}  // namespace reprise
