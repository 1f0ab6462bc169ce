// The rows of syscalls.def, as the tracer uses them.
#pragma once

#include <string>
#include <vector>

#include "detcore/abi/corrections.hpp"
#include "detcore/abi/syscall_types.hpp"

namespace reprise {

struct SyscallRow {
    std::string_view name;
    SyscallRoute route = SyscallRoute::unknown;
    std::string_view note;
};

const SyscallRow& get_syscall_row(uint64_t number);

// The route of system call `number` in a run with `corrections`.
SyscallRoute get_syscall_route(uint64_t number, CorrectionSet corrections);

constexpr bool starts_in_stub(SyscallRoute route) {
    return route == SyscallRoute::forward || route == SyscallRoute::stub || route == SyscallRoute::both;
}

std::vector<uint16_t> get_syscalls_with_route(SyscallRoute route);

// The text of docs/syscalls.md.
std::string format_syscall_reference();

}  // namespace reprise
