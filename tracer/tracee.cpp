#include "tracer/tracee.hpp"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>

#include "base/error.hpp"

namespace reprise {
namespace {

// Excludes the children of Reprise's other threads.
constexpr int tracees_only = __WALL | __WNOTHREAD;

constexpr size_t debug_status_register = 6;
constexpr size_t debug_control_register = 7;
constexpr uint64_t breakpoint_enable_bit = 1;

bool is_death(int status) { return !WIFSTOPPED(status); }

[[noreturn]] void fail_to_trace(int error) {
    int yama_scope = 0;
    std::ifstream("/proc/sys/kernel/yama/ptrace_scope") >> yama_scope;
    if (yama_scope >= 2)
        fail("cannot trace the command: {}\nReprise needs ptrace, but kernel.yama.ptrace_scope is {}. {}",
             std::strerror(error), yama_scope,
             yama_scope == 2 ? "Run `sysctl kernel.yama.ptrace_scope=1` as root, or grant CAP_SYS_PTRACE."
                             : "Set it to 1 in /etc/sysctl.d, and reboot.");
    fail(
        "cannot trace the command: {}\n"
        "Reprise needs ptrace. It cannot run under `strace -f`, a debugger that follows forks, or itself.\n"
        "Allow ptrace in the container's seccomp profile (Docker: --cap-add=SYS_PTRACE).",
        std::strerror(error));
}

}  // namespace

void Reaper::collect(int options) {
    int status = 0;
    for (pid_t task = 0; (task = ::waitpid(-1, &status, tracees_only | options)) > 0; options = WNOHANG)
        pending_statuses_[task] = status;
}

std::optional<pid_t> Reaper::collect_one() {
    int status = 0;
    const pid_t task = ::waitpid(-1, &status, tracees_only);
    if (task <= 0) return std::nullopt;
    pending_statuses_[task] = status;
    return is_death(status) ? std::nullopt : std::optional(task);
}

std::optional<int> Reaper::take_status(pid_t task) {
    if (pending_statuses_.empty()) return std::nullopt;
    const auto report = pending_statuses_.extract(task);
    return report ? std::optional(report.mapped()) : std::nullopt;
}

std::optional<int> Reaper::wait(pid_t task) {
    if (const std::optional<int> status = take_status(task)) return status;
    int status = 0;
    if (::waitpid(task, &status, tracees_only) == task) {
        failed_wait_count_ = 0;
        return status;
    }
    if (errno == ECHILD) return SIGKILL;
    // A dead leader is reported only after its other threads, so look at them too. That walks every tracee.
    constexpr unsigned waits_between_scans = 16;
    if (++failed_wait_count_ % waits_between_scans != 0) return std::nullopt;
    collect(WNOHANG);
    return take_status(task);
}

std::chrono::nanoseconds read_host_cpu_time(pid_t process, CpuClock kind) {
    clockid_t clock{};
    timespec time{};
    if (::clock_getcpuclockid(process, &clock) == 0)
        ::clock_gettime((clock & ~3) | static_cast<clockid_t>(kind), &time);
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

std::optional<pid_t> Reaper::wait_for_any() {
    if (pending_statuses_.empty()) collect_one();
    return pending_statuses_.empty() ? std::nullopt : std::optional(pending_statuses_.begin()->first);
}

bool Reaper::is_tracee(pid_t task) {
    siginfo_t info;
    return ::waitid(P_PID, static_cast<id_t>(task), &info, WEXITED | WNOHANG | WNOWAIT | tracees_only) == 0;
}

void Reaper::reap_killed(pid_t task) {
    for (;;) {
        const std::optional<int> status = wait(task);
        if (!status) continue;
        if (is_death(*status)) return;
        // A PTRACE_INTERRUPT that raced with the task's last stop is still pending, and stops it before an
        // injected exit.
        ::ptrace(PTRACE_CONT, task, nullptr, nullptr);
    }
}

std::optional<TraceeDied> Reaper::find_unexpected_death() {
    collect(WNOHANG);
    for (const auto& [task, status] : pending_statuses_) {
        if (!is_death(status)) continue;
        const TraceeDied death{task, status};
        pending_statuses_.erase(death.task);
        return death;
    }
    return std::nullopt;
}

Tracee Tracee::seize(Reaper& reaper, pid_t task) {
    constexpr long options = PTRACE_O_EXITKILL | PTRACE_O_TRACESECCOMP | PTRACE_O_TRACEEXEC;
    if (::ptrace(PTRACE_SEIZE, task, nullptr, options) != 0) fail_to_trace(errno);
    return {reaper, task};
}

long Tracee::call_ptrace(int ptrace_request, uint64_t address, const void* data) {
    const long result = ::syscall(SYS_ptrace, ptrace_request, task_, address, data);
    if (result >= 0 || errno != ESRCH) return result;
    // Only SIGKILL takes a tracee out of its stop. One with a corrupted stub may never have stopped.
    if (Reaper::is_tracee(task_)) ::kill(task_, SIGKILL);
    for (;;) wait_for_stop();
}

void Tracee::resume() { call_ptrace(PTRACE_CONT, 0, nullptr); }
void Tracee::step() { call_ptrace(PTRACE_SINGLESTEP, 0, nullptr); }
void Tracee::interrupt() { call_ptrace(PTRACE_INTERRUPT, 0, nullptr); }

std::optional<Stop> Tracee::wait() { return to_stop(reaper_->wait(task_)); }

// The exec goes on only when the threads that it has killed have been collected.
std::optional<Stop> Tracee::wait_for_exec(pid_t leader) {
    reaper_->collect();
    if (const std::optional<int> status = reaper_->take_status(task_)) return to_stop(status);
    const std::optional<int> status = reaper_->take_status(leader);
    if (status) task_ = leader;
    return to_stop(status);
}

bool Tracee::has_queued_signal(int signal, int code) {
    const __ptrace_peeksiginfo_args range{0, 0, 4};
    std::array<siginfo_t, 4> queued{};
    const long count = call_ptrace(PTRACE_PEEKSIGINFO, reinterpret_cast<uint64_t>(&range), queued.data());
    return std::ranges::any_of(
        std::span(queued).first(static_cast<size_t>(std::max(count, 0L))),
        [&](const siginfo_t& info) { return info.si_signo == signal && info.si_code == code; });
}

// SECCOMP_RET_TRAP leaves the registers as SECCOMP_RET_TRACE does, but reports the call through a signal. An
// interrupt can be reported before that signal, and the trap of a single step after it. The thread executes
// no instruction between these stops.
Stop Tracee::merge_seccomp_trap(Stop stop) {
    constexpr int seccomp_code = 1;  // SYS_SECCOMP
    if (stop.kind == Stop::Kind::interrupt) {
        if (!has_queued_signal(SIGSYS, seccomp_code)) return stop;
        resume();
        return wait_for_stop();
    }
    if (stop.signal != SIGSYS || get_signal_info().si_code != seccomp_code) return stop;
    if (has_queued_signal(SIGTRAP, TRAP_BRKPT)) {
        resume();
        wait_for_stop();
    }
    return {Stop::Kind::syscall, 0};
}

std::optional<Stop> Tracee::to_stop(std::optional<int> status) {
    if (!status) return std::nullopt;
    if (is_death(*status)) throw TraceeDied{task_, *status};
    switch (*status >> 16) {
        case 0: return merge_seccomp_trap({Stop::Kind::signal, WSTOPSIG(*status)});
        case PTRACE_EVENT_SECCOMP: return Stop{Stop::Kind::syscall, 0};
        case PTRACE_EVENT_EXEC: return Stop{Stop::Kind::exec, 0};
        default: return merge_seccomp_trap({Stop::Kind::interrupt, 0});
    }
}

Stop Tracee::wait_for_stop() {
    for (;;)
        if (const std::optional<Stop> stop = wait()) return *stop;
}

Registers Tracee::get_registers() {
    Registers registers;
    call_ptrace(PTRACE_GETREGS, 0, &registers);
    return registers;
}

void Tracee::set_registers(const Registers& registers) { call_ptrace(PTRACE_SETREGS, 0, &registers); }

user_fpregs_struct Tracee::get_float_registers() {
    user_fpregs_struct registers{};
    call_ptrace(PTRACE_GETFPREGS, 0, &registers);
    return registers;
}

void Tracee::set_float_registers(const user_fpregs_struct& registers) {
    call_ptrace(PTRACE_SETFPREGS, 0, &registers);
}

std::vector<std::byte> Tracee::get_extended_state() {
    std::vector<std::byte> state(16384);
    iovec buffer{state.data(), state.size()};
    if (call_ptrace(PTRACE_GETREGSET, NT_X86_XSTATE, &buffer) != 0)
        fail_errno("cannot read a guest's XSAVE state");
    state.resize(buffer.iov_len);
    return state;
}

bool Tracee::set_extended_state(std::span<const std::byte> state) {
    const iovec buffer{const_cast<std::byte*>(state.data()), state.size()};
    return call_ptrace(PTRACE_SETREGSET, NT_X86_XSTATE, &buffer) == 0;
}

siginfo_t Tracee::get_signal_info() {
    siginfo_t info{};
    call_ptrace(PTRACE_GETSIGINFO, 0, &info);
    return info;
}

unsigned long Tracee::get_event_message() {
    unsigned long message = 0;
    call_ptrace(PTRACE_GETEVENTMSG, 0, &message);
    return message;
}

bool Tracee::has_pending_signal() {
    siginfo_t info;
    for (const uint32_t queue : {0U, uint32_t{PTRACE_PEEKSIGINFO_SHARED}}) {
        const __ptrace_peeksiginfo_args first{0, queue, 1};
        if (call_ptrace(PTRACE_PEEKSIGINFO, reinterpret_cast<uint64_t>(&first), &info) > 0) return true;
    }
    return false;
}

bool Tracee::has_stopped() {
    siginfo_t info{};
    ::waitid(P_PID, static_cast<id_t>(task_), &info, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | tracees_only);
    return info.si_pid != 0;
}

bool Tracee::is_in_stop() const {
    unsigned long message = 0;
    return ::ptrace(PTRACE_GETEVENTMSG, task_, nullptr, &message) == 0;
}

uint64_t Tracee::get_debug_register(size_t number) {
    uint64_t word = 0;
    call_ptrace(PTRACE_PEEKUSER, offsetof(user, u_debugreg) + number * sizeof word, &word);
    return word;
}

bool Tracee::set_debug_register(size_t number, uint64_t word) {
    return call_ptrace(PTRACE_POKEUSER, offsetof(user, u_debugreg) + number * sizeof word,
                       reinterpret_cast<void*>(word)) == 0;
}

bool Tracee::set_hardware_breakpoint(GuestAddress address) {
    const uint64_t control = get_debug_register(debug_control_register) & ~breakpoint_enable_bit;
    if (address == GuestAddress::null) return set_debug_register(debug_control_register, control);
    return set_debug_register(0, value(address)) &&
           set_debug_register(debug_control_register, control | breakpoint_enable_bit);
}

bool Tracee::set_watchpoints(std::span<const Watchpoint> watchpoints) {
    uint64_t control = get_debug_register(debug_control_register) & breakpoint_enable_bit;
    size_t number = 1;
    // Linux checks a new address against the register's old length, so first make each length one byte.
    constexpr uint64_t one_byte_writes = 0x1110'0054;
    for (; number <= max_watchpoints; number++)
        if (!set_debug_register(number, 0)) return false;
    if (!set_debug_register(debug_control_register, control | one_byte_writes)) return false;
    number = 1;
    for (const auto& [address, size, includes_reads] : watchpoints) {
        const uint64_t length_bits = size == 8 ? 2 : size - 1U;
        control |= 1U << (2 * number) | (length_bits << 2 | (includes_reads ? 3 : 1)) << (16 + 4 * number);
        if (!set_debug_register(number++, value(address))) return false;
    }
    return set_debug_register(debug_control_register, control);
}

unsigned Tracee::take_triggered_watchpoints() {
    const uint64_t status = get_debug_register(debug_status_register);
    const auto mask = static_cast<unsigned>(status >> 1) & ((1U << max_watchpoints) - 1);
    if (mask != 0) set_debug_register(debug_status_register, 0);
    return mask;
}

void Tracee::poke(GuestAddress address, uint64_t word) {
    if (call_ptrace(PTRACE_POKETEXT, value(address), reinterpret_cast<void*>(word)) != 0)
        fail_errno("cannot write to the memory of a guest program");
}

}  // namespace reprise
