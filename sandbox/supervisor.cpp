#include "sandbox/supervisor.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>

#include "sandbox/pipes.hpp"

namespace reprise {

void Supervisor::start(Launch& launch, std::array<UniqueFd, 3> streams,
                       const std::function<void(pid_t)>& on_fork) {
    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
        fail_errno("cannot create a socket for the supervisor process");
    auto [owner_end, supervisor_end] = adopt_fd_pair(ends);
    control_socket_ = std::move(owner_end);

    sigset_t all;
    sigset_t before;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_ = ::fork();
    if (pid_ == 0)
        run_supervisor(launch, {streams[0].get(), streams[1].get(), streams[2].get()}, supervisor_end.get());
    const int fork_error = errno;
    ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
    if (pid_ < 0) launch.throw_failure({LaunchFailure::Step::fork, fork_error});
    state_ = State::running;
    streams = {};
    supervisor_end.reset();

    const auto release_command = [&] { ::send(control_socket_.get(), "", 1, MSG_NOSIGNAL); };
    if (!on_fork) release_command();
    while (const std::optional<SupervisorReport> report = read_report(0)) {
        command_pid_ = report->number;
        if (report->failure.step != LaunchFailure::Step::none) launch.throw_failure(report->failure);
        if (report->kind == SupervisorReport::Kind::launched) return;
        if (!on_fork) continue;
        on_fork(command_pid_);
        release_command();
    }
    fail("the supervisor process was killed before the command started");
}

std::optional<SupervisorReport> Supervisor::read_report(int flags) {
    while (is_running()) {
        SupervisorReport report{};
        const ssize_t size = ::recv(control_socket_.get(), &report, sizeof report, flags);
        if (size == sizeof report) return report;
        if (size < 0 && errno == EAGAIN) break;
        // A supervisor that exits with our byte unread causes one ECONNRESET, ahead of its last reports.
        if (size < 0 && (errno == EINTR || errno == ECONNRESET)) continue;
        state_ = State::lost;
        // Without the supervisor, only the command's process group can still be identified.
        if (command_pid_ > 1 && !status_) ::kill(-command_pid_, SIGKILL);
    }
    return std::nullopt;
}

void Supervisor::receive_reports() {
    while (const std::optional<SupervisorReport> report = read_report(MSG_DONTWAIT)) {
        if (report->kind == SupervisorReport::Kind::exited) status_ = report->number;
        if (report->kind == SupervisorReport::Kind::all_exited) state_ = State::finished;
    }
}

void Supervisor::request_shutdown() const { ::shutdown(control_socket_.get(), SHUT_WR); }

void Supervisor::close() noexcept {
    if (state_ == State::not_started || std::exchange(reaped_, true)) return;
    request_shutdown();
    // A process may be stuck in the kernel or have changed its uid. After the timeout the supervisor keeps
    // trying on its own.
    constexpr int timeout_ms = 30'000;
    for (receive_reports(); is_running(); receive_reports()) {
        pollfd report{control_socket_.get(), POLLIN, 0};
        if (::poll(&report, 1, timeout_ms) != 0) continue;
        state_ = State::lost;
        return;
    }
    while (::waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
    }
}

}  // namespace reprise
