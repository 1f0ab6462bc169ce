// Runs a recording again, and checks each event against it.
#pragma once

#include "replay/recording/recording.hpp"

namespace reprise {

struct ReplayOptions {
    std::set<uint64_t> stack_events;
    std::optional<std::chrono::nanoseconds> timeout;
    std::optional<uint64_t> last_event;  // the replay ends there
    Debugger* debugger = nullptr;
};

// The first event that was not the recorded one. A side is empty if its run had ended.
struct ReplayDivergence {
    uint64_t event = 0;
    std::string recorded;
    std::string replayed;
    Stack stack;
    std::vector<std::string> uncontrolled;  // in the recorded run
    std::string recorded_call_name;
    std::string recording_reprise_version;
    std::string replaying_reprise_version;
};

struct ReplayResult {
    RunResult result;
    std::optional<ReplayDivergence> divergence;
    bool is_complete = false;  // it repeated all that was recorded, and `result` has the recorded ending
    std::vector<WrittenRecordedFile> written_files;
};

// `reader` gets the output, and the stacks: those asked for, those of crashes, and where the run was cut.
ReplayResult replay(const Recording& recording, const ReplayOptions& options, RunObserver& reader);

}  // namespace reprise
