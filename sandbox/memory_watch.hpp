// Enforces a limit on the resident memory of a process tree.
#pragma once

#include <functional>
#include <string>
#include <thread>

#include "sandbox/process_session.hpp"

namespace reprise {

using FaultHandler = std::function<void(SessionFault, const std::string& message)>;

// A thread that samples every 100 ms until it is stopped, or has called `on_fault`: for a sample above the
// bound, or for three in a row that failed.
std::jthread watch_memory(pid_t supervisor, uint64_t bound, MemoryReader reader, FaultHandler on_fault);

}  // namespace reprise
