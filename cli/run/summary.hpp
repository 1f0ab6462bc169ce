// --summary and --summary-json.
#pragma once

#include <span>

#include "cli/run/run_flags.hpp"
#include "hostinput/input_set.hpp"

namespace reprise {

// Prints or writes whichever the flags ask for. `changes` are those that a schedule replay found.
void write_summaries(const RunFlags& flags, Timing timing, const RunResult& result,
                     const HostInputSet& inputs, std::span<const HostInputChange> changes = {});

}  // namespace reprise
