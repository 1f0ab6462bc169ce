// reprise replay --gdb, --gdbserver and --core.
#pragma once

#include "cli/arguments/command_line.hpp"
#include "replay/debug/debug_target.hpp"
#include "replay/recording/recording.hpp"

namespace reprise {

struct DebugFlags {
    bool starts_gdb = false;
    std::optional<uint16_t> server_port;
    std::optional<std::string> process;
    std::optional<uint64_t> event;
    std::optional<std::string> core_path;
    std::vector<std::string> gdb_arguments;

    bool is_debugging() const { return starts_gdb || server_port; }
};

void add_debug_options(CommandLine& command_line, DebugFlags& flags);

// Returns the exit status, which is gdb's if Reprise started it.
int debug_recording(const std::string& file, uint64_t max_unpacked_bytes, const DebugFlags& flags);

// Nothing without --core. Throws an Error if the recording has no such process or crash.
std::optional<DebugTarget> find_core_target(const Recording& recording, const DebugFlags& flags);

// For --core. It replays without output.
void dump_recorded_core(const Recording& recording, uint64_t max_unpacked_bytes, const DebugTarget& target,
                        const DebugFlags& flags);

}  // namespace reprise
