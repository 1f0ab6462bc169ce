// Maps a run's result to an exit status and to messages on stderr.
#pragma once

#include <string_view>

#include "detcore/api/run_options.hpp"

namespace reprise {

namespace exit_status {
constexpr int divergence = 1;
constexpr int deadlock = 121;
constexpr int refused = 122;
constexpr int bound_exceeded = 123;
constexpr int timeout = 124;
constexpr int internal_error = 125;
constexpr int not_runnable = 126;
constexpr int not_found = 127;
}  // namespace exit_status

int get_exit_status(const RunResult& result);

// The status of a check that this run aborted. Never 0 or 1, even if the guest handled the interruption.
int get_no_verdict_status(const RunResult& result);

// Prints "reprise: MESSAGE" on stderr, escaped for a terminal, with any further lines indented.
void print_message(std::string_view message);

// Prints the run's message and notes, and its hints if it failed.
void print_exit_messages(const RunResult& result);

// If the run failed under virtual timing, and --timing real is possible with its options, suggests that.
void print_timing_hint(const RunResult& result, const RunOptions& options);

// If the run failed, names the caller's variables that its guest did not get.
void tell_withheld_variables(const RunResult& result, const RunOptions& options);

}  // namespace reprise
