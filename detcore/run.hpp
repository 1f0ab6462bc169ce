// One deterministic run of a command: the entry point of detcore.
#pragma once

#include "detcore/api/run_options.hpp"

namespace reprise {

// Output goes to the observers alone. While it lasts, SIGINT, SIGTERM, SIGHUP and SIGQUIT sent to Reprise
// are passed to the guest and end the run. No guest process is left when it returns or throws.
RunResult run(const RunOptions& options, StandardInput& input, std::span<RunObserver* const> observers);

}  // namespace reprise
