// Traced threads and their stops. All of it must be used from the one thread that attached.
#pragma once

#include <sys/types.h>
#include <sys/user.h>
#include <array>
#include <chrono>

#include <csignal>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "tracer/guest_address.hpp"

namespace reprise {

using Registers = user_regs_struct;

// As instructions encode them.
constexpr std::array registers_by_number = {
    &Registers::rax, &Registers::rcx, &Registers::rdx, &Registers::rbx, &Registers::rsp, &Registers::rbp,
    &Registers::rsi, &Registers::rdi, &Registers::r8,  &Registers::r9,  &Registers::r10, &Registers::r11,
    &Registers::r12, &Registers::r13, &Registers::r14, &Registers::r15,
};

// The size of `syscall`, and of `rdtsc`, `cpuid` and `ud2` too.
constexpr uint64_t syscall_size = 2;

// In orig_rax: the thread is in no system call, and the one that it stopped at is skipped.
constexpr auto no_syscall = static_cast<unsigned long long>(-1);

// Whether a stop has broken off a system call, which the kernel will make again.
constexpr bool is_restarting(const Registers& registers) {
    const auto result = static_cast<long>(registers.rax);
    return registers.orig_rax != no_syscall && result >= -516 && result <= -512;
}

// Any use of a tracee may throw this, since SIGKILL can come at any time.
struct TraceeDied {
    pid_t task;
    int status;
};

struct Stop {
    enum class Kind : uint8_t { syscall, signal, exec, interrupt };
    Kind kind;
    int signal;
};

// `size` is 1, 2, 4 or 8, and divides `address`.
struct Watchpoint {
    GuestAddress address;
    uint8_t size;
    bool includes_reads;

    auto operator<=>(const Watchpoint&) const = default;
};

// Debug registers 1 to 3. Register 0 is for the hardware breakpoint.
constexpr size_t max_watchpoints = 3;

// Collects the wait statuses of tracees.
class Reaper {
public:
    // The next status of `task`, or nothing if a signal handler ran first.
    std::optional<int> wait(pid_t task);

    // Waits for any status, and stores it for take_status().
    void collect(int options = 0);
    std::optional<int> take_status(pid_t task);
    bool has_status(pid_t task) const { return pending_statuses_.contains(task); }

    // Collects one status. Returns its task, if that has stopped.
    std::optional<pid_t> collect_one();

    // The next status of any task, stored ones first. Nothing if a signal handler ran first.
    std::optional<pid_t> wait_for_any();

    // False once its death has been collected, when its id may be another's.
    static bool is_tracee(pid_t task);

    // Waits until a task that was sent SIGKILL is gone. A leader goes only after its other threads.
    void reap_killed(pid_t task);

    // A task that was killed while it was not being waited for.
    std::optional<TraceeDied> find_unexpected_death();

private:
    std::unordered_map<pid_t, int> pending_statuses_;
    unsigned failed_wait_count_ = 0;  // in a row
};

// The low bits of a process's clock id. RLIMIT_CPU goes by sampled ticks, which a busy host can put well
// above the exact time.
enum class CpuClock : clockid_t { sampled = 0, sampled_user = 1, exact = 2 };

// Zero if the process is gone.
std::chrono::nanoseconds read_host_cpu_time(pid_t process, CpuClock kind = CpuClock::exact);

class Tracee {
public:
    Tracee(Reaper& reaper, pid_t task) : reaper_(&reaper), task_(task) {}

    // Its descendants are traced too, and all are killed if the tracer dies.
    static Tracee seize(Reaper& reaper, pid_t task);

    pid_t id() const { return task_; }

    // The signal that it stopped for, if any, is dropped.
    void resume();
    void step();
    void interrupt();

    // Nothing if a signal handler ran first.
    std::optional<Stop> wait();
    Stop wait_for_stop();

    // For a thread that may exec among others, and so take over its leader's id.
    std::optional<Stop> wait_for_exec(pid_t leader);

    Registers get_registers();
    void set_registers(const Registers& registers);
    user_fpregs_struct get_float_registers();
    void set_float_registers(const user_fpregs_struct& registers);
    std::vector<std::byte> get_extended_state();
    bool set_extended_state(std::span<const std::byte> state);

    siginfo_t get_signal_info();
    unsigned long get_event_message();
    bool has_pending_signal();
    bool has_stopped();       // and its stop has not been waited for
    bool is_in_stop() const;  // whether or not it has been waited for

    // On execution of `address`; null clears it. Sets errno.
    bool set_hardware_breakpoint(GuestAddress address);

    // Replaces all watchpoints. Sets errno.
    bool set_watchpoints(std::span<const Watchpoint> watchpoints);

    // A bit mask of those that the last instruction triggered, by index.
    unsigned take_triggered_watchpoints();

    // Works where the other ways into its memory are denied.
    void poke(GuestAddress address, uint64_t word);

private:
    std::optional<Stop> to_stop(std::optional<int> status);
    Stop merge_seccomp_trap(Stop stop);
    bool has_queued_signal(int signal, int code);
    uint64_t get_debug_register(size_t number);
    bool set_debug_register(size_t number, uint64_t word);
    long call_ptrace(int ptrace_request, uint64_t address, const void* data);

    Reaper* reaper_;
    pid_t task_;
};

}  // namespace reprise
