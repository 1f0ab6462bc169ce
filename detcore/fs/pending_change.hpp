// Resolves the path arguments of a modifying syscall to canonical host paths.
#pragma once

#include "detcore/api/run_observer.hpp"
#include "detcore/task/task.hpp"

namespace reprise {

constexpr bool has_two_paths(ChangeKind kind) {
    return kind == ChangeKind::link || kind == ChangeKind::rename || kind == ChangeKind::exchange;
}

// A path by which Reprise reaches what the guest calls `name`, relative to its descriptor `base`.
std::string get_access_path(const Thread& thread, uint64_t base, std::string_view name);

// Decodes the change that `upcall` reports. Returns nullopt if the syscall is certain to fail.
std::optional<PendingChange> resolve_pending_change(const Thread& thread, const Upcall& upcall);

}  // namespace reprise
