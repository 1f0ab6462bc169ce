// Requests between the stub and the tracer.
#pragma once

#include "detcore/abi/thread_state.hpp"

namespace reprise {

// Why the stub made the thread trap. Except for the first three requests, it jumped back to the guest's own
// instruction.
enum class StubRequest : uint8_t {
    none,  // it did not: the site is not patched
    upcall,
    handoff,    // it has handed its time slice to a thread that is in a ptrace stop
    token,      // it is returning to user code, and passes the token to the tracer
    declined,   // the tracer handles the syscall
    waiting,    // see ThreadState::wait
    finished,   // with TimeSlice::result, but the time slice is over or a signal is deliverable
    preempted,  // not begun: a preemption is due first
};

// Above this count, waiting for a stop of any thread costs the kernel more than direct handoffs save.
constexpr uint32_t max_handoff_threads = 128;

struct TimeSlice {
    Slot thread;
    StubRequest request;
    int32_t budget;  // events
    int64_t result;
    VirtualTime deadline;  // of the next timer
    GuestId preempt_thread;
    uint64_t preempt_after;  // by that thread's own count of events
    // Run-wide event indexes. After the first the thread stops as at the end of a time slice; for the second
    // see UpcallKind::checkpoint.
    uint64_t pause_at;
    uint64_t checkpoint_event;
    Channels activity;  // not yet dispatched to channel waiters
    bool may_hand_off;
    FixedVector<Slot, max_handoff_threads>
        handoff_threads;  // threads that have parked since the tracer last ran
};

// What the stub asks of the tracer in mid-call. Unlike a Request, it has no effect on the schedule.
enum class UpcallKind : uint8_t {
    drain_events,         // the ring
    translate,            // path, args = {follows, opens}: see PathTranslation
    untranslate,          // path, into path2
    read_kernel_link,     // path, into path2 unless the result is zero
    read_generated,       // args = {descriptor, address, size, offset}
    first_access,         // of descriptor args[0], opened as path
    notify_change,        // args = {ChangeKind, base, base2, offset, size, follows}, path, path2
    widen_mapping,        // args = {address, new size}
    digest_file,          // of descriptor args[0]
    patch,                // args = {descriptor, inode, address, size, offset}
    flush_output,         // wait until Reprise has read all of it
    futex_key,            // of address args[0], into args[0] and args[1]
    attach_segment,       // args = {id, flags}: its size, and the real id in args[0]
    detach_segment,       // at address args[0]: its size
    guest_id,             // of host id args[0]
    host_id,              // of guest id args[0]
    cycle_result_buffer,  // the buffer of recorded results is full (recording) or empty (replay)
    record_file,  // args = {descriptor, recorded file, size, begin, end, may_change}, path: see FileUse
    finalize_recorded_file,  // recorded file args[0]
    directory_not_empty,     // path could not be removed
    input_removed,           // path, a file with Inode::opened_to_read, is about to be unlinked
    input_overwritten,       // or to be written or replaced
    inherited_path,          // of the caller's descriptor args[0], into path2
    count_links,             // of the directory `path` in /proc or /sys
    count_data_bytes,        // of a sparse file: args = {base}, and path is relative to it
    seek_in_sparse_file,     // args = {descriptor, offset, whence}
    log_rename_error,        // renaming `path`, relative to args[0], failed with EXDEV
    find_rename_error,       // whether this event was such a rename in the run that this one follows
    get_terminal_mode,       // of slave number args[0]
    set_terminal_mode,       // args = {slave number, mode}
    may_bind_port,           // whether the host would let the thread bind port args[0]
    cycle_timing_log,
    share_memory,  // args = {object, may_write}: it has mapped something that other processes can map
    unmap_file,    // the frozen fork must not keep it open, or it would keep its locks
    checkpoint,    // the thread is about to return to user code, and the tracer has asked to know
    measure_peak_memory,
    before_exec,
    exec_refused,  // after `before_exec`
    after_exec,
    exec_failed,   // past the point of no return
    uncontrolled,  // path holds the description
    hint,
    refuse,
};

// The result of `translate`, in addition to the host path in `path2` and an error in `result`. `path` may be
// replaced by a simpler equivalent.
struct PathTranslation {
    bool changed;
    bool kernel_object;
    bool generated;  // the host path is only a placeholder
    bool uncontrolled;
    Fd descriptor;  // the path names this open descriptor of the caller
};

struct Upcall {
    UpcallKind kind;
    SyscallArgs args;
    int64_t result;
    PathTranslation translation;
    PathString path;
    PathString path2;
};

// Carries an exec from the old image to the new one.
struct PendingExec {
    bool in_progress;
    uint16_t syscall_number;
    SyscallArgs args;
    uint64_t digest;
    Fd program;
    Slot inode;
    uid_t user;
    FixedString<6144>
        shebang_args;         // the arguments from `#!` lines that replace argv[0], each NUL-terminated
    PathString name;          // as it was passed
    PathString path;          // and made absolute
    PathString program_path;  // of the ELF file that it led to
};

}  // namespace reprise
