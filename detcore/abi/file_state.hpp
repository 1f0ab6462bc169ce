// The shared state of open files and inodes.
#pragma once

#include <climits>

#include "detcore/abi/syscall_types.hpp"
#include "detcore/abi/thread_state.hpp"

namespace reprise {

enum class FileKind : uint8_t {
    file,  // never waits: regular files, /dev/null and the like
    directory,
    stream,  // pipes, FIFOs, devices, eventfd
    inotify,
    socket,
    epoll,
    input,      // the guest's end of Reprise's stdin, or of another pipe that the caller supplies
    output,     // and of its stdout or stderr
    entropy,    // /dev/random and /dev/urandom
    generated,  // a placeholder, whose content the stub requests from the tracer
    emulated,   // the tracer handles reads, and keeps it readable while it has data
};

// Bit 0 is stdin, and the others are inherited pipes and sockets.
using InputMask = uint32_t;
constexpr uint32_t max_inputs = 32;

constexpr uint32_t max_inherited_descriptors = 256;

// A descriptor that the command inherits from Reprise's caller.
struct InheritedDescriptor {
    enum class Kind : uint8_t {
        file,         // regular, a directory or a stateless device
        input,        // a pipe that Reprise fills on demand
        output,       // a pipe that Reprise drains
        host_stream,  // a terminal, or a pipe that the guest both reads and writes
        duplicate,    // of a lower descriptor
        socket,       // a connected stream: an input whose output Reprise forwards
    };

    Fd fd;
    Kind kind;
    int flags;    // as from F_GETFL
    Fd original;  // of a duplicate
    uint32_t input_index;
    Slot socket;  // in the socket table
    off_t offset;
};

// Links a description of a host file to its recorded file.
struct RecordedFileView {
    uint32_t recorded_file;  // its number at open time; zero unless this is a host file
    bool sees_writes;        // whether the guest's own writes are visible
    // in a replay, the content's offset if the real descriptor refers to the pack
    uint64_t pack_offset;
};

// An open file description. The real one is always non-blocking, which only guests could ever notice.
struct FileDescription {
    uint32_t references;
    Slot inode;
    Slot long_path;
    FileKind kind;
    Source source;
    bool nonblocking;  // as seen by the guest
    bool appends;
    bool writable;
    bool is_path_only;  // O_PATH
    bool kernel_object;
    bool watched;                // the tracer keeps state for it, and is notified of its last close
    bool hung_up;                // for an emulated file, whose real descriptor cannot report POLLHUP
    bool listing_at_end;         // a directory's listing is at its end
    bool uses_recorded_results;  // a replay cannot substitute a file for it
    InputMask inputs;            // of an input, or of the members of an epoll set
    RecordedFileView view;
    uint64_t serial;  // zero once closed; never reused
    Channels channels;
    int64_t receive_timeout;  // nanoseconds; zero is none
    int64_t send_timeout;
    FixedString<196> short_path;
};

// A descriptor table has two levels, so that a fork copies little.
struct DescriptorEntry {
    Slot description : 31;
    Slot close_on_exec : 1;
};
using DescriptorChunk = std::array<DescriptorEntry, 256>;
struct DescriptorTable {
    Slot cwd;  // a description that has only a path
    std::array<Slot, 255> chunks;
};

struct Timestamp {
    int64_t sec;
    uint32_t nsec;
    auto operator<=>(const Timestamp&) const = default;
};

// The substitute for a host file in a replay. See detcore/api/record_interfaces.hpp.
struct RecordedFile {
    uint32_t number;  // zero if there is none yet
    bool is_written;  // by the guest, so host changes can no longer be distinguished from the guest's
    int64_t ctime;    // the host's, for this version
    uint64_t size;
    uint64_t recorded_begin, recorded_end;  // bytes that the recording has
    uint64_t pack_offset;                   // zero if it has a file of its own
};

// A host inode that the guest has accessed or changed.
struct Inode {
    Slot next;              // in its bucket
    uint16_t hidden_links;  // those that the undo journal has made
    uint16_t writers;       // open descriptions, for a FIFO
    uint64_t dev;
    uint64_t ino;
    int64_t birth;    // distinguishes it from an earlier file with the same inode number
    uint64_t number;  // guest-visible inode number; zero until assigned

    // The host's values at the last access.
    uint64_t size;
    int64_t host_mtime;
    int64_t host_ctime;
    uint64_t content_digest;         // zero if not known
    uint32_t patch_free_generation;  // its code needs no patch if this equals PatchFreeCode::generation

    Timestamp mtime, atime;
    VirtualTime changed, created;
    bool has_mtime, has_atime, has_changed;  // else it shows the host's mtime
    bool has_explicit_mtime;                 // from utimensat, with no write since
    bool guest_created, guest_wrote, guest_locked, opened_to_write;
    bool opened_to_read;  // a non-empty regular host file, which the guest may have copied
    bool is_named_semaphore;
    bool has_known_name;              // a directory, for which the tracer needs no path
    bool access_reported;             // observers have been notified of its current version
    uint64_t saved_begin, saved_end;  // byte range that can be written without notifying observers
    RecordedFile recorded_file;
};

constexpr uint32_t max_inodes = 1U << 20;
constexpr std::string_view too_many_inodes =
    "the guest exceeded Reprise's limit on accessed files (1,048,575)";

struct InodeTable {
    uint32_t bucket_bits;  // in addition to the minimum of 10
    uint32_t generation;   // counts the guest's calls that can make an old path lead to another inode
    bool expects_copy_up;  // Correction::overlay_inodes
    FixedVector<uint64_t, 256> devices;
    std::array<Slot, max_inodes> buckets;
    Pool<Inode, max_inodes> entries;
};

// See detcore/stub/fs/deferred_name_changes.hpp.
struct DeferredNameChanges {
    struct Record {
        Slot directory;
        Slot file;
        NameChange change;
        FixedString<NAME_MAX + 1> name;
    };
    static constexpr uint32_t capacity = 128;

    uint64_t await_delivery_of;  // the event of the last syscall that observers were notified of
    FixedVector<Record, capacity> records;
};

// Most libraries need no patches. Their mappings are reported to the tracer only at the next stop.
struct PatchFreeCode {
    struct Mapping {
        GuestId thread;
        Slot inode;
        uint64_t address, size, offset;
    };

    uint32_t generation;  // incremented when such a file is found to need a patch
    FixedVector<Mapping, 32> unreported;
};

}  // namespace reprise
