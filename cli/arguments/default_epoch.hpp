// What follows a run whose epoch was the present, not one that the user gave.
#pragma once

#include "detcore/api/run_options.hpp"

namespace reprise {

// If the run failed, prints the flags that give another invocation the same clock.
void print_repeat_flags(const RunOptions& options, const RunResult& result);

// The guest may have stored a file time that it observed, as ninja and git do. While that time is in the
// future, a later edit would look older than it, so this waits until real time has passed it.
void wait_for_file_times(const RunOptions& options, const RunResult& result);

}  // namespace reprise
