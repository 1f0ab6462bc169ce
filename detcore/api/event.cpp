#include "detcore/api/event.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <cstring>

#include "detcore/api/syscall_table.hpp"

namespace reprise {
namespace {

std::string format_open_flags(uint64_t flags) {
    static constexpr std::array<std::pair<unsigned, std::string_view>, 10> names = {{
        {O_TMPFILE, "O_TMPFILE"},
        {O_CREAT, "O_CREAT"},
        {O_EXCL, "O_EXCL"},
        {O_TRUNC, "O_TRUNC"},
        {O_APPEND, "O_APPEND"},
        {O_NONBLOCK, "O_NONBLOCK"},
        {O_DIRECTORY, "O_DIRECTORY"},
        {O_NOFOLLOW, "O_NOFOLLOW"},
        {O_CLOEXEC, "O_CLOEXEC"},
        {O_PATH, "O_PATH"},
    }};
    std::string text = std::array{"O_RDONLY", "O_WRONLY", "O_RDWR", "O_ACCMODE"}[flags & O_ACCMODE];
    flags &= ~uint64_t{O_ACCMODE};
    for (const auto& [bits, name] : names) {
        if ((flags & bits) != bits) continue;
        text += fmt::format("|{}", name);
        flags &= ~uint64_t{bits};
    }
    return flags != 0 ? fmt::format("{}|{:#x}", text, flags) : text;
}

// Numbers of this size are addresses.
std::string format_event_number(int64_t number) {
    return number > INT32_MAX ? fmt::format("{:#x}", number) : fmt::format("{}", number);
}

std::string format_argument(ArgKind kind, uint64_t word) {
    const auto narrow = static_cast<int32_t>(word);
    switch (kind) {
        case ArgKind::flags: return word != 0 ? fmt::format("{:#x}", word) : "0";
        case ArgKind::fd: return narrow == AT_FDCWD ? "AT_FDCWD" : format_event_number(narrow);
        case ArgKind::signal: return get_signal_name(narrow);
        case ArgKind::mode: return fmt::format("{:#o}", word);
        case ArgKind::open_flags: return format_open_flags(word);
        case ArgKind::wide: return format_event_number(static_cast<int64_t>(word));
        case ArgKind::address:
        case ArgKind::path: return word != 0 ? fmt::format("{:#x}", word) : "NULL";
        default: return format_event_number(narrow);
    }
}

std::string format_syscall_result(int64_t result) {
    if (result >= interrupted && result <= restartable) return "? (interrupted by a signal)";
    const char* error = result < 0 && result > -4096 ? ::strerrorname_np(static_cast<int>(-result)) : nullptr;
    return error != nullptr ? fmt::format("-1 {}", error) : format_event_number(result);
}

// What a stat found. A directory's size and the times are not part of an event.
std::string format_stat_result(const Event& event) {
    if (!event.file || !get_syscall_name(event.call).contains("stat")) return "";
    const FileMetadata& file = *event.file;
    if (S_ISDIR(file.mode)) return fmt::format(" (directory, mode {:04o})", file.mode & ALLPERMS);
    if (S_ISLNK(file.mode)) return fmt::format(" (link, {} bytes)", file.size);
    return fmt::format(" (mode {:04o}, {} bytes)", file.mode & ALLPERMS, file.size);
}

std::string format_pseudo_syscall(const Event& event) {
    const auto first = static_cast<int>(event.args[0]);
    switch (event.call) {
        case call_image: return fmt::format("loads \"{}\"", event.path);
        case call_signal: return fmt::format("gets {}", get_signal_name(first));
        case call_exited:
            return WIFEXITED(first) ? fmt::format("exits with status {}", WEXITSTATUS(first))
                                    : fmt::format("is killed by {}", get_signal_name(WTERMSIG(first)));
        case call_preempted: return first != 0 ? "is preempted by force" : "is found spinning, and yields";
        default:
            return fmt::format("{} = {:#x}", get_syscall_name(event.call),
                               static_cast<uint64_t>(event.result));
    }
}

}  // namespace

std::string get_signal_name(int signal) {
    const char* name = ::sigabbrev_np(signal);
    return name != nullptr ? fmt::format("SIG{}", name) : fmt::format("signal {}", signal);
}

std::string_view get_syscall_name(uint16_t call) {
    switch (call) {
        case call_image: return "image";
        case call_signal: return "signal";
        case call_exited: return "exited";
        case call_random: return "rdrand";
        case call_preempted: return "preempted";
        case call_timestamp: return "rdtsc";
        case call_semaphore: return "semaphore";
        default: return get_syscall_row(call).name.empty() ? "unknown_syscall" : get_syscall_row(call).name;
    }
}

std::string format_syscall(const Event& event) {
    if (event.call >= syscall_limit) return std::string(get_syscall_name(event.call));
    if (event.call == SYS_execve) return fmt::format("execve(\"{}\", ...)", event.path);
    const ArgKinds& kinds = syscall_arg_kinds[event.call];
    const bool has_empty_path = event.use == PathUse::query_metadata;
    const bool names_paths =
        !has_empty_path && std::find(kinds.begin(), kinds.end(), ArgKind::path) != kinds.end();
    std::string_view path = event.peer.empty() ? event.path : event.peer;
    std::string_view next_path = event.path2;
    std::string arguments;
    for (size_t i = 0; i < kinds.size() && kinds[i] != ArgKind::none; i++) {
        if (i > 0) arguments += ", ";
        if (kinds[i] == ArgKind::path && (!path.empty() || has_empty_path)) {
            arguments += fmt::format("\"{}\"", std::exchange(path, std::exchange(next_path, {})));
            continue;
        }
        arguments += format_argument(kinds[i], event.args[i]);
        if (kinds[i] == ArgKind::fd && !names_paths && !path.empty())
            arguments += fmt::format("<{}>", std::exchange(path, {}));
    }
    return fmt::format("{}({})", get_syscall_name(event.call), arguments);
}

std::string describe_event(const Event& event) {
    if (event.call >= call_image) return format_pseudo_syscall(event);
    return fmt::format("{} = {}{}", format_syscall(event), format_syscall_result(event.result),
                       format_stat_result(event));
}

}  // namespace reprise
