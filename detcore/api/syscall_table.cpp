#include "detcore/api/syscall_table.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace reprise {
namespace {

constexpr std::array<SyscallRow, syscall_limit + 1> syscall_rows = [] {
    std::array<SyscallRow, syscall_limit + 1> rows{};
#define SYSCALL(route, name, parameters, record, undo, ...) \
    rows[SYS_##name] = {#name, SyscallRoute::route, "" __VA_ARGS__};
#include "detcore/abi/syscalls.def"
    return rows;
}();

std::string_view format_route(SyscallRoute route) {
    if (route == SyscallRoute::pass || route == SyscallRoute::absent) return "kernel";
    if (route == SyscallRoute::both) return "stub, tracer";
    return starts_in_stub(route) ? "stub" : "tracer";
}

std::string_view format_support(const SyscallRow& row) {
    if (row.route == SyscallRoute::absent) return "fails with `ENOSYS`";
    if (row.route == SyscallRoute::denied) return "fails with `EPERM`";
    return row.note.empty() ? "full" : row.note;
}

}  // namespace

const SyscallRow& get_syscall_row(uint64_t number) {
    return syscall_rows[std::min<uint64_t>(number, syscall_limit)];
}

SyscallRoute get_syscall_route(uint64_t number, CorrectionSet corrections) {
    const RouteChange* change =
        corrections.contains(Correction::routes) ? nullptr : find_route_change(number);
    return change != nullptr ? change->previous_route : get_syscall_row(number).route;
}

std::vector<uint16_t> get_syscalls_with_route(SyscallRoute route) {
    std::vector<uint16_t> numbers;
    for (uint16_t number = 0; number < syscall_limit; number++)
        if (syscall_rows[number].route == route) numbers.push_back(number);
    return numbers;
}

std::string format_syscall_reference() {
    std::string page =
        "# System calls\n\n"
        "This page is generated from `detcore/abi/syscalls.def`: `./dev syscalls > docs/syscalls.md`.\n"
        "A call that is not listed fails with `ENOSYS`, and the summary names it under `uncontrolled`.\n"
        "The routes are explained in [architecture.md](architecture.md).\n\n"
        "| call | route | support |\n| --- | --- | --- |\n";
    auto rows = syscall_rows;
    std::sort(rows.begin(), rows.end(),
              [](const auto& left, const auto& right) { return left.name < right.name; });
    for (const SyscallRow& row : rows)
        if (row.route != SyscallRoute::unknown)
            page +=
                fmt::format("| `{}` | {} | {} |\n", row.name, format_route(row.route), format_support(row));
    return page;
}

}  // namespace reprise
