// The shared state of threads and processes, and of what they wait for.
#pragma once

#include "detcore/abi/cpu_set.hpp"
#include "detcore/abi/fixed_containers.hpp"
#include "detcore/abi/syscall_types.hpp"
#include "detcore/abi/terminal_devices.hpp"
#include "tracer/stub/interface.hpp"

namespace reprise {

// A bit mask of wait channels. Anything that may let a blocked syscall succeed notifies a channel, and its
// waiters retry. Objects may share a bit: a spurious retry has no visible effect.
using Channels = uint64_t;

namespace channel {
constexpr int numbered_count = 59;             // assigned round-robin to pipes, sockets and similar files
constexpr Channels files = Channels{1} << 59;  // any use of a file, for inotify
constexpr Channels rendezvous = Channels{1} << 60;  // locks and FIFO opens
constexpr Channels any_guest = (Channels{1} << 61) - 1;
constexpr Channels network = Channels{1} << 61;  // an external connection
// a host process, which sends no notification and is polled
constexpr Channels host = Channels{1} << 62;
constexpr Channels input = Channels{1} << 63;  // Reprise's standard input
}  // namespace channel

enum class WaitReason : uint8_t { time, descriptor, futex, lock, child, signal, vfork_child };

// The state of a call between its attempts. Zeroed when the call ends.
struct WaitState {
    Channels channels;
    VirtualTime deadline;
    uint32_t attempts;
    WaitReason reason;
    bool woken;            // from a futex, or with its call finished by another thread
    bool accepts_handoff;  // it waits in the stub, and nothing keeps it from running

    // What a handler carries from one attempt to the next. Each is zero in every other call.
    uint64_t
        transferred_count;     // bytes or messages of a partial transfer; bytes that a terminal has buffered
    SignalSet signals;         // that sigtimedwait accepts
    int64_t result;            // of an IPC call that another thread has completed
    GuestId blocking_process;  // the holder of a record lock, or the child of a vfork
    std::optional<Fd> fifo;    // opened for reading, and waiting for a writer
    TerminalOpenRequest terminal;  // what the stub asks the tracer to open
};

// The calls that transfer data in one direction, and their total bytes.
struct IoCounter {
    int64_t call_count;
    int64_t byte_count;

    void add(const IoCounter& other) {
        call_count += other.call_count;
        byte_count += other.byte_count;
    }
};

// The times and the peak are as last reported: see resource_usage.hpp.
struct ResourceUsage {
    int64_t user_time;
    int64_t system_time;
    int64_t peak_resident_kib;
    int64_t blocked_call_count;
    IoCounter reads;
    IoCounter writes;

    int64_t get_cpu_time() const { return user_time + system_time; }

    void add_child(const ResourceUsage& child) {
        user_time += child.user_time;
        system_time += child.system_time;
        peak_resident_kib = std::max(peak_resident_kib, child.peak_resident_kib);
        blocked_call_count += child.blocked_call_count;
        reads.add(child.reads);
        writes.add(child.writes);
    }
};

struct ThreadState {
    Slot process;
    Slot fd_table;
    GuestId id;
    uint32_t idle_streak;  // events in a row that only read the clock or found nothing to do
    Slot seccomp_filter;   // the last that the guest installed; see guest_filters.hpp
    uint64_t event_count;
    uint64_t random_word_count;
    int64_t cpu_time;
    WaitState wait;
    VirtualTime yield_time = VirtualTime::never;  // from when another thread of its group is to run instead
    uint64_t checkpoint_event = UINT64_MAX;       // by its own count; after it, see UpcallKind::checkpoint
    bool is_at_gate;  // asleep until the order of steps that the run follows reaches it

    SignalSet mask;
    SignalSet pending;
    SignalSet saved_mask;  // while a call such as ppoll has replaced the mask
    bool has_saved_mask;
    stack_t alternate_stack;

    uint64_t tid_to_clear;
    uint64_t robust_list;
    ResourceUsage usage;  // without the peak
    CpuAffinity affinity;

    uint32_t parked;  // a real futex word; see detcore/sched/handoff.hpp
    StubFrame parked_frame;
};

// The highest access that a process has to memory which another may have mapped.
enum class SharedAccess : uint8_t { none, read, write };

struct ProcessState {
    GuestId id;
    GuestId parent;
    uint32_t thread_count;
    bool has_children;
    SharedAccess shared_access;
    bool writes_shared_memory;  // other than a guarded semaphore
    uint64_t scheduling_group;  // processes that share writable memory have the same
    uint64_t address_space_id;  // identifies its address space
    int64_t cpu_time;
    ResourceUsage usage;
    ResourceUsage children_usage;
    std::optional<rlimit> task_limit;  // RLIMIT_NPROC, once a guest has set it
    int64_t host_fault_count;          // when getrusage last looked; used only inside measure()
    SignalSet pending;
    std::array<SignalAction, signal_count> actions;
};

// The address space or shared file, and the offset in it.
struct FutexKey {
    uint64_t space;
    uint64_t offset;
    bool operator==(const FutexKey&) const = default;
};

struct FutexWaiter {
    FutexKey key;
    uint32_t bitset;
    Slot thread;
};

struct ChannelWaiter {
    Channels channels;
    Slot thread;
};

}  // namespace reprise
