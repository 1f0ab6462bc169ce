#include "detcore/task/ptrace_context.hpp"

#include "detcore/api/run_options.hpp"

namespace reprise {

void PtraceContext::start_syscall(Tracee& tracee, Registers registers, long number,
                                  const SyscallArgs& args) const {
    registers.rip = value(segment.get_entry_address(&StubExports::inject_entry));
    registers.orig_rax = no_syscall;
    registers.rax = static_cast<uint64_t>(number);
    std::tie(registers.rdi, registers.rsi, registers.rdx, registers.r10, registers.r8, registers.r9) =
        std::tuple_cat(args);
    tracee.set_registers(registers);
    tracee.resume();
}

long PtraceContext::finish_syscall(Tracee& tracee, GuestId process) {
    for (;; tracee.resume()) {
        const Stop stop = tracee.wait_for_stop();
        stop_count++;
        if (stop.kind == Stop::Kind::syscall) return static_cast<long>(tracee.get_registers().rdi);
        if (stop.kind != Stop::Kind::signal) continue;
        const siginfo_t info = tracee.get_signal_info();
        if (is_fault(info)) throw make_stub_corruption_error();
        host_signals.push_back({process, info.si_signo});
    }
}

}  // namespace reprise
