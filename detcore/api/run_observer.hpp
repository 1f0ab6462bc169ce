// How the layers above watch a run.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "detcore/api/event.hpp"
#include "tracer/stack_frame.hpp"

namespace reprise {

// A thread began, or an exec gave its process a new command line.
struct ThreadStart {
    GuestId thread;
    GuestId process;
    GuestId parent;  // of the process
    VirtualTime time;
    std::vector<std::string> command;
};

// The guest is about to read a file or directory that it did not create, and is stopped meanwhile.
struct FirstAccess {
    std::string_view path;  // as in the event that follows
    int fd;                 // the same file, open for reading here; dup it to keep it
    FileMetadata metadata;
};

// The guest has opened a regular file last changed before the run began, and was not stopped.
struct DeferredAccess {
    std::string_view path;  // as in the event that follows; also valid as a host path
    FileMetadata metadata;
    int64_t ctime;  // in nanoseconds
};

// The guest is about to modify the file system, and is stopped meanwhile. The syscall may still fail.
struct PendingChange {
    using Kind = ChangeKind;
    static constexpr uint64_t to_end = to_end_of_file;

    Kind kind;
    // The host's names, absolute and with no symlink above the last component. For `write` and `metadata`
    // the last is resolved too. A file that has no name left is given as /proc/PID/fd/N.
    std::string path;
    std::string path2;
    uint64_t offset = 0;
    uint64_t size = 0;  // for `create`, nonzero if Reprise itself fills the file, as with a core dump
    // For `create`: the entry of the private directory that is moved or linked to `path`. If that may replace
    // a file, the same syscall has just been reported as a `remove`.
    std::string private_source_path;
    bool moves_to_private_directory = false;  // for `remove`
};

// The guest has added or removed a name of a file that it created, in a directory that it created or whose
// change was already reported.
struct DeferredChange {
    NameChange change;
    std::string path;  // as in PendingChange
    uint64_t dev;
    uint64_t ino;
};

struct ByteRange {
    uint64_t begin = 0;
    uint64_t end = 0;
};

enum class Stream : uint8_t { out, err };

// Callbacks arrive in run order, all on one thread except on_output. Throwing Error ends the run.
class RunObserver {
public:
    // Each has a cost, so a run produces only what some observer subscribes to.
    struct Subscriptions {
        bool events = false;
        bool first_accesses = false;
        bool changes = false;
        bool allows_deferred = false;  // the on_deferred callbacks may replace those that stop the guest
        // on_thread_start and on_event may run on a thread of their own, in order, at any time until the run
        // ends.
        bool allows_background = false;
    };

    virtual ~RunObserver() = default;
    virtual Subscriptions get_subscriptions() const = 0;

    virtual void on_thread_start(const ThreadStart& /*start*/) {}

    // Events arrive in batches, some time after they happened, but before any later call below.
    virtual void on_event(const Event& /*event*/) {}

    virtual void on_first_access(const FirstAccess& /*access*/) {}

    // For a write, returns the byte range of the file that needs no further notification. Not called for
    // writes or metadata changes to files that the guest created.
    virtual ByteRange before_change(const PendingChange& /*change*/) { return {}; }

    // Called only if every subscriber to accesses or changes sets `allows_deferred`. Deferred changes precede
    // their batch of events, since they are already on disk.
    virtual void on_deferred_access(const DeferredAccess& /*access*/) {}
    virtual void on_deferred_change(const DeferredChange& /*change*/) {}

    // Fills in the fingerprints expected from event `index` on, and returns how many it knows.
    // At most one observer of a run has expectations. Indexes never go back.
    virtual size_t get_expected_fingerprints(uint64_t /*index*/, std::span<uint64_t> /*fingerprints*/) {
        return 0;
    }

    // Follows on_event for the first event that was not the expected one. The run then goes on unchecked.
    virtual void on_divergence(const Event& /*event*/, const Stack& /*stack*/) {}

    // Follows on_event for each of RunOptions::stack_events.
    virtual void on_stack(const Event& /*event*/, const Stack& /*stack*/) {}

    // Called on the thread that called run(). Blocking pauses the guest; return false if the reader has
    // closed.
    virtual bool on_output(Stream /*stream*/, std::string_view /*bytes*/) { return true; }
};

}  // namespace reprise
