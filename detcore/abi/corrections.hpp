// The corrections to system calls that a run applies. Schedules and recordings store the set, so a run that
// was stored before a correction still repeats.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "detcore/abi/syscall_numbers.hpp"

namespace reprise {

// Stored as bit numbers: append only.
enum class Correction : uint8_t {
    routes,  // see route_changes
    portable_memory_advice,
    file_holes,
    mapped_write_times,
    proc_link_counts,
    mount_ids,
    null_paths,
    live_ancestors,
    directory_moves_to_tmpdir,
    inherited_descriptors,
    socket_features,
    overlay_inodes,
    recorded_scheduling,
    usage_counters,
    io_priorities,
    zombie_attributes,
    task_limit,
    terminal_modes,
    directory_offsets,
    long_yields,
    count,
};

struct CorrectionSet {
    uint64_t bits = (uint64_t{1} << static_cast<unsigned>(Correction::count)) - 1;

    constexpr bool contains(Correction correction) const {
        return (bits >> static_cast<unsigned>(correction) & 1) != 0;
    }
};

// See syscalls.def.
enum class SyscallRoute : uint8_t { unknown, pass, forward, stub, both, stop, translate, absent, denied };

// The route that a system call has without Correction::routes.
struct RouteChange {
    uint16_t number;
    SyscallRoute previous_route;
};

constexpr auto route_changes = [] {
    using enum SyscallRoute;
    return std::to_array<RouteChange>({
        {SYS_brk, pass},
        {SYS_madvise, pass},
        {SYS_sync, pass},
        {SYS_fsync, pass},
        {SYS_fdatasync, pass},
        {SYS_syncfs, pass},
        {SYS_sync_file_range, pass},
        {SYS_fadvise64, pass},
        {SYS_readahead, pass},
        {SYS_msync, pass},
        {SYS_mlock, pass},
        {SYS_mlock2, pass},
        {SYS_munlock, pass},
        {SYS_mlockall, pass},
        {SYS_munlockall, pass},
        {SYS_membarrier, pass},
        {SYS_seccomp, absent},
        {SYS_adjtimex, denied},
        {SYS_clock_adjtime, denied},
        {SYS_restart_syscall, unknown},
        {SYS_fchmodat2, unknown},
        {SYS_setxattrat, unknown},
        {SYS_getxattrat, unknown},
        {SYS_listxattrat, unknown},
        {SYS_removexattrat, unknown},
    });
}();

// Null if the route of system call `number` has not changed.
constexpr const RouteChange* find_route_change(uint64_t number) {
    const RouteChange* found = std::ranges::find(route_changes, number, &RouteChange::number);
    return found != route_changes.end() ? found : nullptr;
}

}  // namespace reprise
