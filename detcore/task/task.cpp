#include "detcore/task/task.hpp"

#include "base/files.hpp"
#include "detcore/abi/timing_log.hpp"
#include "detcore/api/run_options.hpp"

namespace reprise {

FdTableOwner::FdTableOwner(SharedState& shared, const FdTableOwner* original)
    : shared_(shared), slot_(shared.tables.allocate()) {
    constexpr std::string_view too_many = "the guest exceeded Reprise's limit on descriptor tables";
    if (slot_ == 0) throw RunEnded{ExitReason::refused, std::string(too_many)};
    shared.tables[slot_] = {};
    if (original == nullptr) return;
    FdTable from = original->get_fd_table();
    from.get_cwd().references++;
    get_fd_table().set_cwd(from.get_cwd());
    from.for_each([&](Fd fd, DescriptorEntry& entry) {
        FileDescription& file = shared.descriptions[entry.description];
        file.references++;
        if (!get_fd_table().install(fd, file, entry.close_on_exec != 0))
            throw RunEnded{ExitReason::refused, std::string(too_many)};
    });
}

FdTableOwner::~FdTableOwner() {
    FdTable table = get_fd_table();
    table.for_each([&](Fd fd, DescriptorEntry& /*entry*/) { table.close(fd); });
    release_description(shared_, table.get_cwd());
    for (const Slot chunk : shared_.tables[slot_].chunks)
        if (chunk != 0) shared_.chunks.deallocate(chunk);
    shared_.tables.deallocate(slot_);
}

SyscallArgs Thread::get_syscall_args() const {
    return {registers.rdi, registers.rsi, registers.rdx, registers.r10, registers.r8, registers.r9};
}

void Thread::return_from_syscall(long result) {
    resume_point = ResumePoint::user_code;
    registers.rax = static_cast<uint64_t>(result);
    if (result >= interrupted && result <= restartable) restart_code = result;
}

void Thread::rewind_syscall() {
    resume_point = ResumePoint::user_code;
    registers.rax = registers.orig_rax;
    registers.rip -= syscall_size;
}

void Thread::stop_if_parked() {
    if (!std::exchange(is_parked, false)) return;
    tracee.interrupt();
    for (Stop stop{}; (stop = tracee.wait_for_stop()).kind != Stop::Kind::interrupt;) {
        if (stop.kind != Stop::Kind::signal || is_fault(tracee.get_signal_info()))
            throw make_stub_corruption_error();
        queue_host_signal(tracee.get_signal_info());
        tracee.interrupt();
        tracee.resume();
    }
    state.parked = 0;
    registers = tracee.get_registers();
    load_frame(registers, state.parked_frame);
}

void Thread::queue_host_signal(const siginfo_t& info) {
    ptrace.host_signals.push_back({process.id, info.si_signo});
}

void Thread::start_injected_syscall(long number, const SyscallArgs& args) {
    stop_if_parked();
    ptrace.start_syscall(tracee, registers, number, args);
}

long Thread::inject_syscall(long number, const SyscallArgs& args) {
    start_injected_syscall(number, args);
    return ptrace.finish_syscall(tracee, process.id);
}

StubFrame Thread::read_stub_frame() const {
    StubFrame frame{};
    process.memory.read_some(GuestAddress{stub_frame_address}, std::as_writable_bytes(std::span(&frame, 1)));
    return frame;
}

void Thread::measure_cpu_time() {
    process.measure_cpu_time(shared);
    // Linux shows a thread's CPU clock only to its own process.
    reprise::measure_cpu_time(shared, state.cpu_time, [this] {
        const std::string statistics =
            try_read_file(process.get_proc_path(fmt::format("task/{}/schedstat", tracee.id()))).value_or("");
        return std::strtoll(statistics.c_str(), nullptr, 10);
    });
}

void Process::measure_cpu_time(SharedState& shared) {
    reprise::measure_cpu_time(shared, state.cpu_time,
                              [this] { return read_host_cpu_time(host_pid).count(); });
}

std::string Process::get_proc_path(std::string_view relative_path) const {
    return fmt::format("/proc/{}/{}", host_pid, relative_path);
}

std::vector<std::string> Process::read_command_line() const {
    const std::string joined = try_read_file(get_proc_path("cmdline")).value_or("");
    std::vector<std::string> words;
    for (size_t start = 0; start < joined.size(); start += words.back().size() + 1)
        words.emplace_back(joined.c_str() + start);
    return words;
}

std::string get_proc_fd_path(const Thread& thread, Fd fd) {
    const pid_t task = thread.tracee.id();
    return fd == Fd::cwd ? fmt::format("/proc/{}/cwd", task) : fmt::format("/proc/{}/fd/{}", task, value(fd));
}

}  // namespace reprise
