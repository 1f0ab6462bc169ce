// Writes a core file of a process in a replay.
#pragma once

#include "replay/debug/debugged_replay.hpp"

namespace reprise {

// Just after `event`, or else when the process is killed. Returns the last event before the core.
uint64_t write_replay_core(const DebugOptions& options, std::optional<uint64_t> event,
                           const std::string& path);

}  // namespace reprise
