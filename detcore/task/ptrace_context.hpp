// What all traced threads of a run have in common.
#pragma once

#include <deque>

#include "detcore/abi/syscall_types.hpp"
#include "detcore/abi/types.hpp"
#include "tracer/stub_segment.hpp"

namespace reprise {

// A signal that a host process has sent.
struct HostSignal {
    GuestId process;  // none is the command's process group
    int number;
};

struct PtraceContext {
    StubSegment& segment;
    Reaper reaper{};
    std::deque<HostSignal> host_signals{};  // intercepted, and delivered between time slices
    uint64_t stop_count = 0;

    // Resumes a stopped task into a real syscall. Its other registers come from `registers`.
    void start_syscall(Tracee& tracee, Registers registers, long number, const SyscallArgs& args) const;

    // Returns the result, or -errno. Host signals that arrive meanwhile are queued for `process`.
    long finish_syscall(Tracee& tracee, GuestId process);
};

constexpr SignalSet fault_signals = to_signal_set(SIGSEGV) | to_signal_set(SIGBUS) | to_signal_set(SIGILL) |
                                    to_signal_set(SIGTRAP) | to_signal_set(SIGFPE) | to_signal_set(SIGSYS);

// Whether an instruction raised it, as opposed to a process.
inline bool is_fault(const siginfo_t& info) {
    return (to_signal_set(info.si_signo) & fault_signals) != 0 && info.si_code > 0;
}

}  // namespace reprise
