// The layout of events in the shared segment, where they stay until the tracer drains them.
#pragma once

#include "detcore/abi/fixed_containers.hpp"
#include "detcore/abi/syscall_types.hpp"

namespace reprise {

// An event in the ring. Its paths follow it, padded to eight bytes.
struct EventRecord {
    uint64_t number;
    VirtualTime time;
    SyscallArgs args;
    int64_t result;
    uint64_t fingerprint;
    GuestId thread;
    uint16_t syscall_number;

    // What handlers fill in.
    struct Details {
        uint64_t digest;
        int64_t deferred_access_ctime;  // of `file`, if its first access was deferred
        uint16_t path_size, path2_size;
        // count of trailing arguments to ignore, for syscalls whose arguments depend on a command
        uint8_t unused_args;
        Source source;
        PathUse use;
        bool has_file, stopped_at_name, saw_host_mtime, binding_changed, kernel_object;
        bool path_is_peer;  // the path's bytes are a SocketName
        bool idle;
    } details;
    FileMetadata file;
};

struct EventDraft {
    EventRecord record;
    std::array<char, 2 * sizeof(PathString)> paths;
};

constexpr uint32_t expected_window_size = 2048;

struct EventRing {
    uint32_t used;
    uint64_t delivered;
    uint64_t stop_at;  // index of an event after which the tracer must drain the ring immediately
    uint64_t first_expected;
    uint32_t expected_count;  // zero if events are not being checked
    std::array<uint64_t, expected_window_size> expected;
    alignas(8) std::array<std::byte, 256 << 10> bytes;
};

}  // namespace reprise
