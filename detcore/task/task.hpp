// Guest threads and processes as the tracer keeps them. What the stub needs too is in their shared state.
#pragma once

#include <chrono>
#include <deque>
#include <map>
#include <memory>
#include <set>

#include "detcore/abi/fd_table.hpp"
#include "detcore/task/memory_baseline.hpp"
#include "detcore/task/ptrace_context.hpp"
#include "detcore/time/timers.hpp"
#include "tracer/code/mapped_code.hpp"
#include "tracer/guest_memory.hpp"
#include "tracer/tracee.hpp"

namespace reprise {

struct Process;

// The guest's address of SharedState::scratch, for the arguments of Thread::inject_syscall.
constexpr GuestAddress scratch_address{STUB_BASE + STUB_STATE_OFFSET + offsetof(SharedState, scratch)};

// A guest's pointer to T.
template <typename T>
struct RemotePtr {
    GuestAddress address;
    explicit operator bool() const { return address != GuestAddress::null; }
};

// Owns a descriptor table in the shared state, and closes its descriptors on destruction.
class FdTableOwner {
public:
    // Creates an empty table, or a copy of `original`.
    explicit FdTableOwner(SharedState& shared, const FdTableOwner* original = nullptr);
    FdTableOwner(const FdTableOwner&) = delete;
    FdTableOwner& operator=(const FdTableOwner&) = delete;
    ~FdTableOwner();

    Slot get_slot() const { return slot_; }
    FdTable get_fd_table() const { return {shared_, slot_}; }

private:
    SharedState& shared_;
    Slot slot_;
};

// The siginfo of pending signals, oldest first. The pending mask in the shared state says which are still
// valid.
using SignalQueue = std::deque<siginfo_t>;

struct Thread {
    // Where the thread resumes in its next time slice.
    enum class ResumePoint : uint8_t { user_code, stub_syscall, tracer_syscall };
    enum class Status : uint8_t { running, runnable, waiting, suspended, ended };

    SharedState& shared;
    PtraceContext& ptrace;
    Process& process;
    GuestId id;
    Slot slot;
    ThreadState& state;
    Tracee tracee;
    std::shared_ptr<FdTableOwner> fd_table;

    // The guest's own, never the stub's. In a call, rip is just past its `syscall`.
    Registers registers{};
    ResumePoint resume_point = ResumePoint::user_code;
    Status status = Status::running;
    bool is_parked = false;  // asleep in the stub, not stopped; see handoff.hpp
    // how its last syscall was interrupted, until signal delivery resolves it
    std::optional<long> restart_code;
    SignalQueue signals;
    GuestId ptracer = GuestId::none;  // the guest process attached to it with ptrace
    size_t spin_loop_length = 0;      // in instructions, of the last spin loop detected

    VirtualTime slice_start = VirtualTime::start;

    // A copy of state.wait that the guest cannot overwrite.
    WaitState current_wait{};

    FdTable get_fd_table() const { return fd_table->get_fd_table(); }
    SyscallArgs get_syscall_args() const;

    // For a thread in a syscall: resume after it, or before its `syscall` instruction.
    void return_from_syscall(long result);
    void rewind_syscall();

    // Makes a real system call in the thread, which must not block. Returns -errno on failure.
    long inject_syscall(long number, const SyscallArgs& args);

    // The same without waiting, for a call that does not return.
    void start_injected_syscall(long number, const SyscallArgs& args);

    // For a thread that is stopped inside the stub.
    StubFrame read_stub_frame() const;

    // Under measured timing, brings its CPU time and its process's up to date.
    void measure_cpu_time();

    // Turns a parked thread into one in a ptrace stop.
    void stop_if_parked();

    // For a signal from a host process, at which the thread has stopped.
    void queue_host_signal(const siginfo_t& info);

    // These throw BadAddress.
    template <typename T>
    std::remove_const_t<T> read(RemotePtr<T> from) const;
    template <typename T>
    void write(RemotePtr<T> to, const T& object) const;
};

struct AddressSpace {
    uint64_t id;
    MappedCode code;
    std::map<uint64_t, bool> shared_objects{};  // those that it has mapped, and whether it can write to them
    MemoryBaseline baseline{};
};

struct PosixTimer {
    Timer timer;
    clockid_t clock = 0;
    int overruns = 0;
};

struct Process {
    GuestId id;
    pid_t host_pid;
    Slot slot;
    ProcessState& state;  // invalid after exit
    GuestMemory memory;
    std::shared_ptr<AddressSpace> address_space;
    std::vector<std::unique_ptr<Thread>> threads;  // oldest first

    Process* parent = nullptr;  // null for the command, and for orphans
    std::map<GuestId, Process*> children;
    std::set<GuestId> waitable_children;
    GuestId group = GuestId::none;
    GuestId session = GuestId::none;
    VirtualTime start_time = VirtualTime::start;
    std::string program;  // the path of its ELF file
    std::string name;     // comm, as set by the last exec
    bool has_execed = false;
    bool is_subreaper = false;
    bool is_dumpable = true;
    int exit_signal = SIGCHLD;
    int parent_death_signal = 0;
    GuestId vfork_parent = GuestId::none;  // the thread that waits for its exec or exit

    SignalQueue signals;
    int fatal_signal = 0;
    bool stopped = false;
    std::optional<int> pending_wait_status;  // not yet collected by the parent
    std::optional<int> exit_status;          // set once it has exited
    ResourceUsage total_usage{};             // with its children's, once it has ended

    std::vector<std::pair<GuestAddress, uint32_t>> abandoned_locks;  // robust futexes, with their old values

    std::map<int, Timer> interval_timers;
    std::map<int, PosixTimer> posix_timers;
    int next_timer_id = 0;

    std::chrono::nanoseconds real_cpu_time{};  // at the last watchdog tick

    void measure_cpu_time(SharedState& shared);
    std::vector<std::string> read_command_line() const;
    std::string get_proc_path(std::string_view relative_path) const;
};

template <typename T>
std::remove_const_t<T> Thread::read(RemotePtr<T> from) const {
    return process.memory.template read<std::remove_const_t<T>>(from.address);
}

template <typename T>
void Thread::write(RemotePtr<T> to, const T& object) const {
    process.memory.store(to.address, object);
}

// The /proc path of descriptor `fd` of `thread`, or of its working directory for Fd::cwd.
std::string get_proc_fd_path(const Thread& thread, Fd fd);

}  // namespace reprise
