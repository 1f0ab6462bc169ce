// All of this runs after a fork from a process with threads, so it is async-signal-safe.
#include "sandbox/supervisor_process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>

#include "base/unique_fd.hpp"
#include "sandbox/process_tree.hpp"

namespace reprise {
namespace {

// By the raw call, since glibc refuses the two signals that it uses itself, and its posix_spawn ignores them.
void reset_signal_actions() {
    const std::array<uint64_t, 4> default_action{};
    for (int signal = 1; signal < NSIG; ++signal)
        ::syscall(SYS_rt_sigaction, signal, default_action.data(), nullptr, sizeof(uint64_t));
}

// Not by close_range, which older container profiles refuse.
bool set_up_descriptors(Launch& launch, const std::array<int, 3>& streams, int& control_socket) {
    for (size_t fd = 0; fd < streams.size(); ++fd)
        if (::dup2(streams[fd], static_cast<int>(fd)) < 0) return false;
    if (!launch.map_descriptors(control_socket)) return false;
    const UniqueFd listing(::open("/proc/self/fd", O_RDONLY | O_DIRECTORY));
    if (!listing) return false;
    for_each_number_in(listing.get(), [&](int fd) {
        if (fd > STDERR_FILENO && fd != control_socket && fd != listing.get() && !launch.has_descriptor(fd))
            ::close(fd);
    });
    return true;
}

// A child's pid, and so its pgid, cannot be reused until we reap it. Every group in the tree belongs only to
// the tree, since the supervisor started a session; killing whole groups outruns a fork loop.
void kill_children() {
    const UniqueFd processes(::open("/proc", O_RDONLY | O_DIRECTORY));
    for_each_number_in(processes.get(), [](pid_t process) {
        siginfo_t unused;
        if (::waitid(P_PID, static_cast<id_t>(process), &unused, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0)
            return;
        const pid_t group = ::getpgid(process);
        ::kill(process, SIGKILL);
        if (group > 1 && group != ::getpid()) ::kill(-group, SIGKILL);
    });
}

class SupervisorProcess {
public:
    explicit SupervisorProcess(int control_socket) : control_socket_(control_socket) {}

    void start_command(Launch& launch, const std::array<int, 3>& streams) {
        // In a session of its own, neither Ctrl-C nor a kill of the owner's group reaches it.
        if (::setsid() < 0 || ::prctl(PR_SET_CHILD_SUBREAPER, 1) != 0 ||
            !set_up_descriptors(launch, streams, control_socket_) || !listen_for_exits() || !spawn(launch))
            failure_ = {LaunchFailure::Step::fork, errno};
        for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) ::close(fd);
        for (const DescriptorMapping& mapping : launch.get_descriptors()) ::close(mapping.target);
        send_report({SupervisorReport::Kind::launched, command_, failure_});
    }

    // waitpid(-1) scans all children. So while the command runs, children are reaped by the pid in SIGCHLD,
    // and those whose signals coalesced are reaped periodically.
    void reap_until_shutdown() {
        for (int unswept = 0;;) {
            std::array<pollfd, 2> fds{{{control_socket_, POLLRDHUP, 0}, {sigchld_fd_.get(), POLLIN, 0}}};
            const int ready = ::poll(fds.data(), fds.size(), unswept > 0 ? sweep_interval_ms : -1);
            if (fds[0].revents != 0) return;
            reap_signalled();
            if (command_ != 0) reap(command_);
            if (command_ != 0 && ready != 0 && ++unswept < max_unswept) continue;
            if (!reap_all()) return;
            unswept = 0;
        }
    }

    // The orphans of each round of kills are the children of the next.
    void kill_tree() {
        while (reap_all()) {
            kill_children();
            pollfd exit{sigchld_fd_.get(), POLLIN, 0};
            ::poll(&exit, 1, sweep_interval_ms);
            reap_signalled();
        }
        send_report({SupervisorReport::Kind::all_exited});
    }

    bool has_command() const { return command_ > 0; }

private:
    static constexpr int sweep_interval_ms = 50;
    static constexpr int max_unswept = 64;

    bool listen_for_exits() {
        sigset_t child_signal;
        ::sigemptyset(&child_signal);
        ::sigaddset(&child_signal, SIGCHLD);
        sigchld_fd_.reset(::signalfd(-1, &child_signal, SFD_NONBLOCK | SFD_CLOEXEC));
        return static_cast<bool>(sigchld_fd_);
    }

    // vfork copies no page tables, returns just when the exec is done, and lets the child leave its failure
    // here.
    [[gnu::noinline]] bool spawn(Launch& launch) {
        // NOLINTBEGIN(*vfork,*Vfork,bugprone-unsafe-functions)
        const pid_t child = ::vfork();
        if (child == 0) {
            run_child(launch);
            ::_exit(127);
        }
        // NOLINTEND(*vfork,*Vfork,bugprone-unsafe-functions)
        ::prctl(PR_SET_NAME, "reprise-keeper");
        command_ = std::max(child, 0);
        return child > 0;
    }

    [[gnu::noinline]] void run_child(Launch& launch) {
        send_report({SupervisorReport::Kind::forked, ::getpid()});
        char go = 0;
        if (::recv(control_socket_, &go, 1, 0) != 1) return;
        // Under a tracer the exec itself needs a descriptor, and `nofile` may leave only one.
        ::close(control_socket_);
        ::close(sigchld_fd_.get());
        failure_ = launch.exec_command();
    }

    pid_t reap(pid_t which) {
        int status = 0;
        const pid_t child = ::waitpid(which, &status, WNOHANG | __WALL);
        if (child > 0 && child == command_) {
            command_ = 0;
            send_report({SupervisorReport::Kind::exited, status});
        }
        return child;
    }

    void reap_signalled() {
        signalfd_siginfo signal{};
        if (::read(sigchld_fd_.get(), &signal, sizeof signal) > 0) reap(static_cast<pid_t>(signal.ssi_pid));
    }

    // Reaps all that have ended, and says whether any child is left.
    bool reap_all() {
        for (;;)
            if (const pid_t child = reap(-1); child <= 0) return child == 0;
    }

    void send_report(const SupervisorReport& message) const {
        ::send(control_socket_, &message, sizeof message, MSG_NOSIGNAL);
    }

    int control_socket_;
    UniqueFd sigchld_fd_;
    pid_t command_ = 0;  // until it is reaped
    LaunchFailure failure_;
};

}  // namespace

void run_supervisor(Launch& launch, const std::array<int, 3>& streams, int control_socket) {
    reset_signal_actions();
    SupervisorProcess supervisor(control_socket);
    supervisor.start_command(launch, streams);
    if (supervisor.has_command()) supervisor.reap_until_shutdown();
    supervisor.kill_tree();
    ::_exit(0);
}

}  // namespace reprise
