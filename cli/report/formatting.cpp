#include "cli/report/formatting.hpp"

#include <fmt/core.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstring>

namespace reprise {

std::string truncate_text(std::string_view text, size_t max_size) {
    if (text.size() <= max_size) return std::string(text);
    while (max_size > 0 && (static_cast<unsigned char>(text[max_size]) & 0xc0) == 0x80)
        --max_size;  // within a character
    return std::string(text.substr(0, max_size)) + "...";
}

std::vector<std::string_view> split_keeping_newlines(std::string_view text) {
    std::vector<std::string_view> lines;
    for (; !text.empty(); text.remove_prefix(lines.back().size()))
        lines.push_back(text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1));
    return lines;
}

std::string format_size_change(uint64_t first_size, uint64_t second_size) {
    const char* const unit = first_size == 1 ? "byte" : "bytes";
    return first_size == second_size ? fmt::format("{} {} in both runs", first_size, unit)
                                     : fmt::format("{} {}, then {}", first_size, unit, second_size);
}

std::string format_status(int wait_status) {
    if (!WIFSIGNALED(wait_status)) return fmt::format("exit {}", WEXITSTATUS(wait_status));
    return fmt::format("signal {} ({})", WTERMSIG(wait_status), ::strsignal(WTERMSIG(wait_status)));
}

std::string format_event(uint64_t index, GuestId thread, std::string_view text) {
    return fmt::format("{:>6} [{}] {}", index, value(thread), text);
}

std::string format_exit_reason(ExitReason ending, int status) {
    switch (ending) {
        case ExitReason::finished: return format_status(status);
        case ExitReason::not_found: return "not found";
        case ExitReason::not_runnable: return "could not be run";
        case ExitReason::deadlock: return "deadlock";
        case ExitReason::refused: return "refused";
        case ExitReason::output_bound: return "exceeded the output limit";
        case ExitReason::memory_bound: return "exceeded the memory limit";
        case ExitReason::timeout: return "timed out";
        case ExitReason::cpu_limit: return "reached the CPU limit";
        case ExitReason::interrupted: return "interrupted";
    }
    return "unknown exit reason";
}

}  // namespace reprise
