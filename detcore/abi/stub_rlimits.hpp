// Where a guest's resource limits differ from the host's: the hidden increase that covers the stub's own
// usage, and RLIMIT_NPROC.
#pragma once

#include <optional>

#include "detcore/abi/shared_state.hpp"

namespace reprise {

// For RLIMIT_AS: the segment, rounded up, and the stub's map of the address space.
constexpr uint64_t get_stub_allowance_mebibytes(uint64_t segment_size) { return (segment_size >> 20) + 2; }

// For the hard RLIMIT_NOFILE, if `nofile` sets it and the host's limit allows: Linux needs no descriptor for
// an exec, but the stub needs one.
constexpr uint64_t count_spare_descriptors(uint64_t nofile, uint64_t host_hard_limit) {
    return nofile != 0 && nofile < host_hard_limit ? 1 : 0;
}

constexpr rlimit get_stub_allowance(const Settings& settings, int resource) {
    if (resource == RLIMIT_NOFILE) return {0, settings.spare_descriptors};
    const rlim_t bytes = resource == RLIMIT_AS ? get_stub_allowance_mebibytes(settings.stub_size) << 20 : 0;
    return {bytes, bytes};
}

// From the guest's limit to the real one, and back.
constexpr rlim_t to_host_limit(rlim_t limit, rlim_t extra) {
    return limit > RLIM_INFINITY - extra ? RLIM_INFINITY : limit + extra;
}
constexpr rlim_t to_guest_limit(rlim_t limit, rlim_t extra) {
    return limit == RLIM_INFINITY || limit < extra ? limit : limit - extra;
}

constexpr rlimit to_host_limit(rlimit limit, rlimit extra) {
    return {to_host_limit(limit.rlim_cur, extra.rlim_cur), to_host_limit(limit.rlim_max, extra.rlim_max)};
}
constexpr rlimit to_guest_limit(rlimit limit, rlimit extra) {
    return {to_guest_limit(limit.rlim_cur, extra.rlim_cur), to_guest_limit(limit.rlim_max, extra.rlim_max)};
}

// The host's RLIMIT_NPROC would count its user's other processes, and not the guest's zombies, which have no
// host process. So a value that the guest sets is kept in ProcessState, and the tracer enforces it.
constexpr bool is_emulated_limit(const Settings& settings, int resource) {
    return resource == RLIMIT_NPROC && settings.corrections.contains(Correction::task_limit);
}

// `previous` holds the host's limit on entry, and the guest's on return. False if `new_limit` is not
// permitted.
bool exchange_task_limit(ProcessState& process, std::optional<rlimit> new_limit, rlimit& previous,
                         auto get_euid) {
    previous = process.task_limit.value_or(previous);
    if (!new_limit) return true;
    if (new_limit->rlim_max > previous.rlim_max && get_euid() != 0) return false;
    process.task_limit = new_limit;
    return true;
}

}  // namespace reprise
