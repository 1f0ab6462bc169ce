// Sending signals, and the queues where they are pending. The kernel takes no part in it.
#pragma once

#include "detcore/abi/signal_state.hpp"
#include "detcore/sched/scheduler.hpp"
#include "detcore/task/task_table.hpp"

namespace reprise {

class SignalFd;

// With zeroed padding, which could otherwise differ between runs.
siginfo_t make_siginfo(int signal, int code);
siginfo_t make_external_siginfo(int signal);
bool is_external_signal(const siginfo_t& info);

// Removes a pending signal of `set`, in Linux's order.
std::optional<siginfo_t> dequeue_signal(Thread& thread, SignalSet set);

class Signals {
public:
    Signals(SharedState& shared, TaskTable& tasks, Scheduler& scheduler, uid_t user)
        : shared_(shared), tasks_(tasks), scheduler_(scheduler), user_(user) {}

    siginfo_t make_info(int signal, int code, const Process& sender) const;
    // What SIGCHLD and waitid report for the wait status `status`.
    siginfo_t make_child_info(const Process& child, int status);

    // False if too many are queued.
    bool send(Process& process, const siginfo_t& info);
    bool send(Thread& thread, const siginfo_t& info);
    // Sends `signal` with SI_KERNEL, as a terminal does.
    void send_to_group(GuestId group, int signal);
    // For a fault, which can be neither blocked nor ignored.
    void force(Thread& thread, const siginfo_t& info);

    // Reports that `child` has exited, stopped or continued, with the wait status `status`.
    void notify_parent(Process& child, int status);
    // The children of an exited process go to the nearest subreaper.
    void reparent_children(Process& process);
    void stop_process(Process& process, int signal);
    void continue_process(Process& process);
    // Sends SIGHUP and SIGCONT if `group` is orphaned and has a stopped member.
    void hang_up_if_orphaned(GuestId group);

    std::vector<SignalFd*> signal_fds;

private:
    bool prepare_signal(Process& process, int signal, SignalSet mask);
    void mark_for_kill(Process& process, int signal);
    void wake_signal_waiters(Process& process);

    SharedState& shared_;
    TaskTable& tasks_;
    Scheduler& scheduler_;
    uid_t user_;
};

}  // namespace reprise
