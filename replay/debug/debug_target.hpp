// Chooses the process of a recording to debug, and which of the programs that it executed.
#pragma once

#include "replay/recording/recording.hpp"

namespace reprise {

struct DebugTarget {
    GuestId process;
    uint64_t first_event;  // the exec that started the program; 0 for the program inherited at a fork
    std::vector<std::string> command;
    bool is_killed_by_signal = false;
};

// Throws an Error if the recording has no such event.
void check_goto_event(const Recording& recording, uint64_t event);

// `process` is a guest pid or a program's name. Without it the target is the process that made `event`, or
// else the last that crashed, or else the command. Throws an Error if there is none that can be debugged.
DebugTarget find_debug_target(const Recording& recording, const std::optional<std::string>& process,
                              std::optional<uint64_t> event);

}  // namespace reprise
