// What happened to the debugged process between its intervals. With it, a copy of the process runs the same
// intervals again without a kernel object, the stub or any other process.
#pragma once

#include <chrono>
#include <deque>

#include "detcore/api/debugger.hpp"
#include "detcore/task/task.hpp"

namespace reprise {

// A file's mappings show its present content, so a copy is valid only while the file is unchanged.
struct MappedFile {
    std::string path;
    std::array<int64_t, 4> version;  // zero if the file does not exist

    explicit MappedFile(std::string host_path);
    bool has_changed() const { return MappedFile(path).version != version; }
};

// A syscall that changes the address space, with arguments that fix its result.
struct MappingChange {
    long number;
    SyscallArgs args;
    std::optional<MappedFile> file{};  // for mmap
};

struct MemoryWrite {
    GuestAddress address;
    bool ignores_protection;
    std::string bytes;
};

struct ThreadSnapshot {
    GuestId id;
    Registers registers;
    std::vector<std::byte> extended_state;
};

struct LoggedInterval {
    DebugStop::Kind kind;  // interval_start, signal or exit
    int status = 0;
    GuestId thread;
    uint64_t event_count;
    std::chrono::nanoseconds start_time;  // in the replay's running time
    Registers registers;
    const ExecutionPoint* preemption = nullptr;

    // The changes since the end of the previous interval, in this order.
    std::vector<MappingChange> mapping_changes{};
    std::vector<MemoryWrite> writes{};
    std::vector<GuestId> thread_ids{};  // empty if they are the same
    std::vector<ThreadSnapshot> thread_snapshots{};
    bool has_unlogged_changes = false;  // it can start only from its own checkpoint

    std::optional<uint64_t> end_checksum{};  // see compute_end_checksum(); nothing while it runs

    size_t get_memory_size() const;
};

// Of the registers with which a thread leaves user code.
uint64_t compute_end_checksum(const Registers& registers);

class IntervalLog {
public:
    uint64_t get_end() const { return first_interval_ + intervals_.size(); }
    const LoggedInterval& operator[](uint64_t interval) const {
        return intervals_[interval - first_interval_];
    }
    size_t get_memory_size() const { return memory_size_; }

    // Adds the changes to `interval`, which `thread` is about to begin. Guest memory must be free of traps.
    LoggedInterval& append(Thread& thread, LoggedInterval interval);

    // For the second part of the last interval.
    void append_split(const Registers& registers, std::chrono::nanoseconds start_time);

    // `thread` has left user code with `registers`, for a syscall if `is_syscall`.
    void end_interval(Thread& thread, const Registers& registers, bool is_syscall);

    // `thread` is about to run a vDSO function without entering user code.
    void add_vdso_call(const Thread& thread, const SyscallArgs& args);

    // The next interval with instructions will need a checkpoint.
    void note_unlogged_changes() { has_unlogged_changes_ = true; }

    void erase_before(uint64_t interval);

private:
    struct PendingSyscall {
        GuestId thread;
        uint64_t number;
        SyscallArgs args;
        uint64_t event_count;  // of the thread, before the call
        bool is_new = true;
    };

    void log_syscalls(Thread& next_thread, LoggedInterval& interval);
    void log_mapping_change(Process& process, const PendingSyscall& call, uint64_t result,
                            LoggedInterval& interval);
    void log_threads(Thread& next_thread, LoggedInterval& interval);

    uint64_t first_interval_ = 0;
    std::deque<LoggedInterval> intervals_;
    size_t memory_size_ = 0;

    std::vector<PendingSyscall> pending_syscalls_;
    std::vector<WrittenRange> written_ranges_;
    std::vector<GuestId> thread_ids_;
    std::set<GuestId> changed_threads_;        // whose extended state a signal frame has changed
    std::vector<uint64_t> guarded_addresses_;  // see GuardedCode
    bool has_unlogged_changes_ = false;
};

}  // namespace reprise
