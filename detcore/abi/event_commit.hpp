// Syscall completion, for both the stub and the tracer: advances the clock, decrements the budget and logs an
// event.
#pragma once

#include "detcore/abi/channel_waiters.hpp"
#include "detcore/abi/clock.hpp"
#include "detcore/abi/hash.hpp"
#include "detcore/abi/signal_state.hpp"

namespace reprise {

inline EventRecord::Details& get_event_details(SharedState& shared) { return shared.draft.record.details; }

// Adds the `size` bytes that the syscall transferred to the current event's digest.
inline void add_to_digest(SharedState& shared, const void* bytes, size_t size) {
    if (shared.settings.logs_events)
        get_event_details(shared).digest = hash_bytes(get_event_details(shared).digest, bytes, size);
}

inline void set_event_path(SharedState& shared, std::string_view path) {
    if (!shared.settings.logs_events) return;
    path = path.substr(0, sizeof(PathString));
    std::ranges::copy(path, shared.draft.paths.begin());
    get_event_details(shared).path_size = static_cast<uint16_t>(path.size());
    get_event_details(shared).path_is_peer = false;
}

constexpr size_t get_record_size(const EventRecord::Details& details) {
    const size_t paths = std::min(size_t{details.path_size} + details.path2_size, sizeof(EventDraft::paths));
    return sizeof(EventRecord) + (paths + 7) / 8 * 8;
}

// Registers that a call does not read hold whatever the caller left in them.
inline SyscallArgs mask_unused_args(uint16_t syscall_number, const SyscallArgs& args, size_t unused_count) {
    if (syscall_number >= syscall_limit) return args;
    // The first exec's arguments are addresses in Reprise itself. The digest covers the data they point to.
    if (syscall_number == SYS_execve) return {};
    const ArgKinds& kinds = syscall_arg_kinds[syscall_number];
    const auto count = static_cast<size_t>(std::ranges::find(kinds, ArgKind::none) - kinds.begin());
    SyscallArgs used{};
    for (size_t i = 0; i + unused_count < count; i++)
        used[i] = kinds[i] >= ArgKind::wide ? args[i] : static_cast<uint32_t>(args[i]);
    return used;
}

constexpr EventActivity classify_event(uint16_t syscall_number, bool is_idle) {
    if (!is_idle) return EventActivity::work;
    switch (syscall_number) {
        case SYS_clock_gettime:
        case SYS_clock_getres:
        case SYS_gettimeofday:
        case SYS_time:
        case SYS_times:
        case SYS_getrusage: return EventActivity::clock_read;
        // So is rdtsc, which may cost a ptrace stop: at the pace of clock reads, a spin on it would take
        // minutes.
        default: return EventActivity::poll;
    }
}

// Turns the draft into the current thread's next event. True if the tracer must drain the ring now.
inline bool commit_event(SharedState& shared, uint16_t syscall_number, const SyscallArgs& args,
                         int64_t result) {
    ThreadState& thread = shared.get_current_thread();
    EventRecord& record = shared.draft.record;
    advance_clock_for_event(shared, thread, classify_event(syscall_number, record.details.idle));
    shared.time_slice.budget--;
    shared.event_count++;
    thread.event_count++;
    if (record.details.use != PathUse::none) shared.time_slice.activity |= channel::files;
    if (!shared.settings.logs_events) {
        record.details = {};
        return false;
    }

    record.number = thread.event_count;
    record.time = shared.now;
    record.thread = thread.id;
    record.syscall_number = syscall_number;
    record.result = result;
    const SyscallArgs& a = record.args = mask_unused_args(syscall_number, args, record.details.unused_args);
    record.fingerprint = hash_words(thread.id, syscall_number, a[0], a[1], a[2], a[3], a[4], a[5], result,
                                    record.details.digest);

    EventRing& ring = shared.ring;
    constexpr size_t last_start = sizeof ring.bytes - sizeof(EventDraft);
    const size_t start = std::min<size_t>(ring.used, last_start);
    const size_t size = get_record_size(record.details);
    std::memcpy(&ring.bytes[start], &shared.draft, size);
    ring.used = static_cast<uint32_t>(start + size);
    record.details = {};

    const uint64_t index = shared.event_count - ring.first_expected;
    const bool as_expected =
        ring.expected_count == 0 ||
        (index < ring.expected_count && ring.expected[index % expected_window_size] == record.fingerprint);
    return !as_expected || ring.used > last_start || shared.event_count == ring.stop_at;
}

// Counts the calls that Linux counts in /proc/PID/io.
inline void count_io(SharedState& shared, uint16_t syscall_number, int64_t result) {
    const auto add_to = [&](IoCounter ResourceUsage::* counter) {
        const IoCounter call{.call_count = 1, .byte_count = std::max<int64_t>(result, 0)};
        (shared.get_current_thread().usage.*counter).add(call);
        (shared.get_current_process().usage.*counter).add(call);
    };
    switch (syscall_number) {
        case SYS_read:
        case SYS_readv:
        case SYS_pread64:
        case SYS_preadv:
        case SYS_preadv2: return add_to(&ResourceUsage::reads);
        case SYS_sendfile:
        case SYS_copy_file_range: add_to(&ResourceUsage::reads); [[fallthrough]];
        case SYS_write:
        case SYS_writev:
        case SYS_pwrite64:
        case SYS_pwritev:
        case SYS_pwritev2: return add_to(&ResourceUsage::writes);
        default: return;
    }
}

inline bool complete_syscall(SharedState& shared, uint16_t syscall_number, const SyscallArgs& args,
                             int64_t result) {
    ThreadState& thread = shared.get_current_thread();
    count_io(shared, syscall_number, result);
    thread.wait = {};
    // A handler that interrupts the call runs under the call's mask, and returns to the saved one.
    if (result != interrupted) restore_mask(thread);
    return commit_event(shared, syscall_number, args, result);
}

inline bool is_time_slice_over(SharedState& shared) {
    return shared.time_slice.budget <= 0 || shared.now >= shared.time_slice.deadline ||
           shared.now >= shared.get_current_thread().yield_time;
}

// Whether the schedule being followed preempts `thread` before its next event.
inline bool is_preemption_due(const TimeSlice& time_slice, const ThreadState& thread) {
    return thread.event_count == time_slice.preempt_after && thread.id == time_slice.preempt_thread;
}

// Sets the current thread's wait state. Returns false if a signal is deliverable, and the syscall must return
// instead.
inline bool prepare_to_wait(SharedState& shared, WaitReason reason, Channels channels, VirtualTime deadline) {
    ThreadState& thread = shared.get_current_thread();
    if (get_deliverable_signals(shared, thread) != 0) return false;
    if (thread.wait.attempts == 0) {
        thread.usage.blocked_call_count++;
        shared.get_current_process().usage.blocked_call_count++;
    }
    thread.wait.reason = reason;
    thread.wait.channels = channels;
    thread.wait.deadline = deadline;
    thread.wait.attempts = std::max(thread.wait.attempts + 1, 1U);
    get_event_details(shared) = {};
    add_channel_waiter(shared, channels);
    return true;
}

}  // namespace reprise
