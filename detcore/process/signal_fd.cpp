#include "detcore/process/signal_fd.hpp"

#include <sys/signalfd.h>

#include "detcore/abi/event_commit.hpp"

namespace reprise {
namespace {

// Which members of a siginfo_t hold anything depends on its code.
signalfd_siginfo to_signalfd(const siginfo_t& info) {
    signalfd_siginfo record{.ssi_signo = static_cast<uint32_t>(info.si_signo),
                            .ssi_errno = info.si_errno,
                            .ssi_code = info.si_code};
    const bool is_from_kernel = info.si_code > 0 && info.si_code != SI_KERNEL;
    if (info.si_code == SI_SIGIO || (is_from_kernel && info.si_signo != SIGCHLD)) {
        record.ssi_fd = info.si_fd;
        record.ssi_band = static_cast<uint32_t>(info.si_band);
        return record;
    }
    if (info.si_code == SI_TIMER) {
        record.ssi_tid = static_cast<uint32_t>(info.si_timerid);
        record.ssi_overrun = static_cast<uint32_t>(info.si_overrun);
    } else {
        record.ssi_pid = static_cast<uint32_t>(info.si_pid);
        record.ssi_uid = info.si_uid;
    }
    if (info.si_code < 0) {
        record.ssi_int = info.si_int;
        record.ssi_ptr = reinterpret_cast<uint64_t>(info.si_ptr);
    } else if (info.si_signo == SIGCHLD) {
        record.ssi_status = info.si_status;
    }
    return record;
}

}  // namespace

SignalFd::SignalFd(Signals& signals, SignalSet set) : signals_(signals) {
    set_mask(set);
    signals.signal_fds.push_back(this);
}

SignalFd::~SignalFd() { std::erase(signals_.signal_fds, this); }

void SignalFd::update_readiness(const Thread& thread) {
    // Sending the signal has woken whoever waits. Another wake-up here would never end.
    const Channels activity = thread.shared.time_slice.activity;
    set_ready(((thread.state.pending | thread.process.state.pending) & mask_) != 0);
    thread.shared.time_slice.activity = activity;
}

SyscallResult SignalFd::read(Thread& thread, const FileDescription& file, GuestAddress to, size_t size) {
    if (size < sizeof(signalfd_siginfo)) return -EINVAL;
    size_t done = 0;
    for (; size - done >= sizeof(signalfd_siginfo); done += sizeof(signalfd_siginfo)) {
        const std::optional<siginfo_t> info = dequeue_signal(thread, mask_);
        if (!info) break;
        const signalfd_siginfo record = to_signalfd(*info);
        thread.process.memory.store(to + done, record);
        add_to_digest(thread.shared, &record, sizeof record);
        if (is_external_signal(*info)) get_event_details(thread.shared).source = Source::external_signal;
    }
    return done > 0 ? static_cast<long>(done) : wait_until_readable(thread, file);
}

}  // namespace reprise
