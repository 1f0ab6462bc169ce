// Detects process exit through a pidfd, with no sleep and no pid reuse race.
#pragma once

#include <sys/syscall.h>

#include <csignal>

#include "base/unique_fd.hpp"
#include "sandbox/deadline.hpp"

namespace reprise {

class WatchedProcess {
public:
    // It must still exist.
    explicit WatchedProcess(pid_t pid) : fd_(static_cast<int>(::syscall(SYS_pidfd_open, pid, 0))) {
        if (!fd_) fail_errno("cannot watch process {}", pid);
    }

    // Unlike kill(), it cannot reach a process that has taken over the pid.
    void kill() const { ::syscall(SYS_pidfd_send_signal, fd_.get(), SIGKILL, nullptr, 0); }

    bool has_exited() const { return Deadline(std::chrono::seconds(0)).poll(fd_.get(), POLLIN); }

    // Waits up to 60 s for the process to exit; returns false on timeout.
    bool wait_for_exit() const { return Deadline(std::chrono::seconds(60)).poll(fd_.get(), POLLIN); }

private:
    UniqueFd fd_;
};

}  // namespace reprise
