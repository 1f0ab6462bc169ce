// Everything that the stub and the tracer both know, as it lies in the shared segment.
//
// It starts as zeroes and holds no pointers. One thread uses it at a time: see token.hpp.
// The tracer must survive any content, since a guest can write to it.
#pragma once

#include "detcore/abi/chacha20.hpp"
#include "detcore/abi/clock_pace.hpp"
#include "detcore/abi/corrections.hpp"
#include "detcore/abi/event_ring.hpp"
#include "detcore/abi/file_state.hpp"
#include "detcore/abi/stub_requests.hpp"
#include "detcore/abi/timing_state.hpp"

namespace reprise {

enum class HostMode : uint8_t { live, recording, replaying };

// Precedes the payload of one recorded result. `event`, `thread` and `query` identify the query.
struct ResultHeader {
    uint32_t event;  // the event count at the query, modulo 2^32
    uint16_t thread;
    uint16_t query;
    int64_t result;
    uint64_t size;
};

// See detcore/abi/recorded_results.hpp.
struct ResultBuffer {
    uint32_t next, end;
    uint32_t host_files;  // count of recorded files
    bool records_polls;   // some descriptor's readiness depends on the host
    bool has_header;
    ResultHeader header;
    uint64_t unread_bytes;
    std::array<std::byte, 64 << 10> bytes;
};

// Fixed for the run.
struct Settings {
    HostMode host_mode;
    bool logs_events, logs_first_accesses, notifies_changes;
    bool defers_reports;         // observers accept deferred accesses and changes
    int64_t stable_ctime_limit;  // a file with an older ctime cannot change without getting a new one
    bool translates_all;         // else only paths in the kernel's file systems need the tracer
    bool clamps_mtimes;
    bool epoch_is_now;
    bool is_real_timing;
    ClockPace clock_pace;
    uint32_t guard_stop_limit;
    CorrectionSet corrections;
    bool repeats_rename_errors;  // see UpcallKind::find_rename_error
    uint64_t rng_seed;
    bool has_entropy_key;  // which then replaces rng_seed
    EntropyKey entropy_key;
    bool varies_addresses;
    uint64_t address_seed;
    bool varies_ports;
    bool output_is_terminal;
    bool varies_io_chunking;
    uint64_t io_chunking_seed;
    int64_t file_time_granularity;  // nanoseconds; zero is exact
    uint64_t first_unseeded_event;  // seeds are ignored from this event on; zero is never
    int64_t epoch;                  // nanoseconds since 1970
    uint32_t cpu_count;
    uint32_t unseeded_cpu_count;  // from first_unseeded_event on
    uint64_t proc_dev, sys_dev, pipe_dev;
    uint64_t stub_size;
    uint64_t spare_descriptors;   // see stub_rlimits.hpp
    FixedString<32> host_tmpdir;  // as long as the guest's name for it, so that symlinks keep their size
    FixedString<65> kernel_release;
};

struct CpuidResult {
    uint32_t leaf, subleaf;
    std::array<uint32_t, 4> registers;
};

// At the last read of /proc/stat under real timing.
struct CpuTicks {
    int64_t all;
    int64_t busy;
    int64_t host_busy;  // used only inside measure()
};

constexpr uint32_t max_threads = 1U << 14;

// What most calls touch comes first: every page costs each process a fault.
struct SharedState {
    Token token;
    TimeSlice time_slice;
    VirtualTime now;
    VirtualTime max_observed_file_time;  // of files that outlast the run
    uint64_t event_count;
    uint64_t last_serial;
    uint32_t first_access_count;
    std::array<uint32_t, max_inputs> input_requested;  // bytes, by input index
    uint32_t open_input_count;
    bool generates_code;
    bool has_frozen_forks;
    bool uses_edge_triggering;  // some epoll set has had a member with EPOLLET
    Channels last_output;
    Settings settings;
    PatchFreeCode patch_free_code;
    FixedVector<CpuidResult, 96> cpuid_results;
    EventDraft draft;
    Upcall upcall;
    PendingExec exec;
    alignas(8) std::array<std::byte, 4096> scratch;  // the tracer's
    EventRing ring;
    TimingLog timing_log;
    ResultBuffer recorded_results;
    DeferredNameChanges deferred_name_changes;

    CpuTicks cpu_ticks;
    FixedVector<InheritedDescriptor, max_inherited_descriptors> inherited;  // for the first exec to adopt

    uint32_t renames_seen;  // through inotify; the kernel's cookies for the latest are kept
    std::array<uint32_t, 1024> rename_cookies;

    FixedVector<Slot, 1024> closed;  // watched descriptions; if it is full, any may have been
    FixedVector<Slot, max_threads> woken;
    FixedVector<Slot, max_threads> running;  // once the token is active
    FixedVector<ChannelWaiter, max_threads> channel_waiters;
    FixedVector<FutexWaiter, max_threads> futex_waiters;  // oldest first

    Pool<ThreadState, max_threads> threads;
    Pool<ProcessState, max_threads> processes;
    Pool<DescriptorTable, max_threads> tables;
    Pool<DescriptorChunk, 2 * max_threads> chunks;
    Pool<FileDescription, 1U << 17> descriptions;
    Pool<PathString, 1U << 12> long_paths;
    InodeTable inodes;

    ThreadState& get_current_thread() { return threads[time_slice.thread]; }
    ProcessState& get_current_process() { return processes[get_current_thread().process]; }

    // Whether a thread other than `excluded` is running in the scheduling group of `thread`.
    bool is_group_busy(const ThreadState& thread, Slot excluded = 0) {
        return std::ranges::any_of(running, [&](Slot other) {
            return other != excluded && processes[threads[other].process].scheduling_group ==
                                            processes[thread.process].scheduling_group;
        });
    }

    // Whether seeds apply to the current event.
    bool are_seeds_active() const {
        return settings.first_unseeded_event == 0 || event_count + 1 < settings.first_unseeded_event;
    }

    uint32_t get_cpu_count() const {
        return are_seeds_active() ? settings.cpu_count : settings.unseeded_cpu_count;
    }
};

}  // namespace reprise
