// The guest's view of ids and time. Freestanding: the stub includes it too.
#pragma once

#include <cstdint>
#include <string_view>

namespace reprise {

// A process or thread id as the guest knows it. A host id is a pid_t.
enum class GuestId : int32_t { none = 0 };
constexpr int32_t value(GuestId id) { return static_cast<int32_t>(id); }

// Nanoseconds of virtual time since the run began.
enum class VirtualTime : int64_t { start = 0, never = INT64_MAX };
constexpr int64_t value(VirtualTime time) { return static_cast<int64_t>(time); }

// Saturates, since guests ask to sleep for centuries.
constexpr VirtualTime operator+(VirtualTime time, int64_t nanoseconds) {
    int64_t sum = 0;
    return __builtin_add_overflow(value(time), nanoseconds, &sum) ? VirtualTime::never : VirtualTime{sum};
}
constexpr int64_t operator-(VirtualTime later, VirtualTime earlier) { return value(later) - value(earlier); }

constexpr int64_t microsecond = 1000;
constexpr int64_t millisecond = 1000 * microsecond;
constexpr int64_t second = 1000 * millisecond;

// The private temporary directory, under the name that every guest knows it by.
constexpr std::string_view guest_tmpdir = "/tmp/reprise.private";

// Events that are not system calls have numbers above them.
enum PseudoCall : uint16_t {
    call_image = 1000,  // an exec loaded the program or interpreter at `path`
    call_signal,        // args[0] is delivered
    call_exited,        // the process ended; args[0] is its wait status
    call_random,        // rdrand or rdseed
    call_preempted,     // the thread was preempted in user code
    call_timestamp,     // rdtsc or rdtscp
    call_semaphore,     // an access to the guarded semaphore at args[0]
};

// See PendingChange.
enum class ChangeKind : uint8_t {
    create,    // `path` may come to exist: a file, directory, node or symlink
    link,      // `path2` may become another name of `path`
    remove,    // unlink or rmdir
    rename,    // `path` to `path2`, replacing it
    exchange,  // `path` with `path2`
    write,     // bytes [offset, offset + size) of the file; a truncation has a size that reaches the end
    metadata,  // mode, owner, times or extended attributes
};

// See DeferredChange.
enum class NameChange : uint8_t {
    created_file,
    created_directory,
    added,    // to a file that the guest made earlier
    removed,  // from such a file, which has another
    removed_last,
};

constexpr uint64_t to_end_of_file = UINT64_MAX;

// Where the data or the result of an event came from.
enum class Source : uint8_t {
    guest,      // follows from the guest's own earlier events
    host_file,  // a look-up, or a file or directory that the guest did not make
    standard_input,
    network,
    external_signal,
    uncontrolled,  // a volatile kernel object, passed on as it is
};

// What an event does with its path.
enum class PathUse : uint8_t {
    none,
    lookup,  // stat, access, chdir and the like, and every syscall whose path did not resolve
    read_link,
    open,
    execute,  // a program, a script or an interpreter
    read,     // through a descriptor, as are the next four
    write,
    map,
    list,
    query_metadata,   // fstat, lseek and the like
    change_metadata,  // chmod, chown, utimes, truncate
    rebind,           // create, rename, link, unlink, mkdir, rmdir, symlink, mknod
};

// A file's host metadata, before virtualization.
struct FileMetadata {
    uint64_t dev;
    uint64_t ino;
    uint64_t size;
    int64_t mtime_sec;
    uint32_t mtime_nsec;
    uint32_t mode;
    uint32_t uid;
    uint32_t gid;
    uint32_t link_count;
    bool created_by_guest;  // the guest created it in this run
    bool written_by_guest;  // the guest modified its content
};

}  // namespace reprise
