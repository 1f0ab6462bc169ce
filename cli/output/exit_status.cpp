#include "cli/output/exit_status.hpp"

#include <fmt/ranges.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/text.hpp"
#include "cli/output/guest_output.hpp"

namespace reprise {

int get_exit_status(const RunResult& result) {
    switch (result.exit_reason) {
        case ExitReason::deadlock: return exit_status::deadlock;
        case ExitReason::refused: return exit_status::refused;
        case ExitReason::output_bound:
        case ExitReason::memory_bound: return exit_status::bound_exceeded;
        case ExitReason::timeout: return exit_status::timeout;
        case ExitReason::not_runnable: return exit_status::not_runnable;
        case ExitReason::not_found: return exit_status::not_found;
        case ExitReason::finished:
        case ExitReason::cpu_limit:
        case ExitReason::interrupted: break;
    }
    return WIFSIGNALED(result.status) ? 128 + WTERMSIG(result.status) : WEXITSTATUS(result.status);
}

int get_no_verdict_status(const RunResult& result) {
    const int status = get_exit_status(result);
    return status > exit_status::divergence ? status : 128 + SIGINT;
}

// The indent keeps a newline in a guest's path from forging one of the lines that scripts look for.
void print_message(std::string_view message) {
    while (message.ends_with('\n')) message.remove_suffix(1);
    std::string text = "reprise: ";
    for (const char byte : escape_lines(message)) text += byte == '\n' ? "\n  " : std::string_view(&byte, 1);
    print_diagnostic(text + '\n');
}

void print_exit_messages(const RunResult& result) {
    if (!result.message.empty()) print_message(result.message);
    for (const std::string& note : result.notes) print_message(note);
    if (get_exit_status(result) == 0) return;
    for (const std::string& hint : result.hints) print_message("hint: " + hint);
}

void print_timing_hint(const RunResult& result, const RunOptions& options) {
    // A schedule overrides --timing, and switches conflict with real timing.
    if (options.timing == Timing::real || options.schedule_to_follow || options.chaos.makes_switches())
        return;
    constexpr std::array timing_dependent_reasons{ExitReason::finished, ExitReason::deadlock,
                                                  ExitReason::timeout, ExitReason::cpu_limit};
    if (get_exit_status(result) != 0 && std::ranges::contains(timing_dependent_reasons, result.exit_reason))
        print_message("hint: timing was virtual; if the command depends on elapsed time, try --timing real");
}

void tell_withheld_variables(const RunResult& result, const RunOptions& options) {
    if (get_exit_status(result) == 0 || result.exit_reason == ExitReason::interrupted) return;
    const std::vector<std::string> names =
        find_withheld_variables(options.session.environment.value_or(Environment()));
    if (!names.empty())
        print_message(
            fmt::format("hint: these variables were withheld from the command: {}; pass one with -e NAME",
                        fmt::join(names, ", ")));
}

}  // namespace reprise
