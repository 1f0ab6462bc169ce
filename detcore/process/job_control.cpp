// The signals between parents, children and process groups. Every guest process is really a child of the
// session's supervisor, so zombies, stops and SIGCHLD exist only here.
#include "detcore/task/process_groups.hpp"

#include <sys/wait.h>

#include "detcore/process/signals.hpp"

namespace reprise {

void Signals::notify_parent(Process& child, int status) {
    Process* parent = child.parent;
    if (parent == nullptr) return child.exit_status ? tasks_.reap(child) : void();
    const SignalAction& action = get_signal_action(parent->state, SIGCHLD);
    const int signal = child.exit_status                    ? child.exit_signal
                       : (action.flags & SA_NOCLDSTOP) != 0 ? 0
                                                            : SIGCHLD;
    const bool is_ignored = signal == SIGCHLD && action.handler == ignore_handler;
    if (is_signal(signal) && !is_ignored) {
        siginfo_t info = make_child_info(child, status);
        info.si_signo = signal;
        send(*parent, info);
    }
    child.pending_wait_status = status;
    parent->waitable_children.insert(child.id);
    for (const auto& thread : parent->threads)
        if (thread->current_wait.reason == WaitReason::child) scheduler_.wake(*thread);
    if (child.exit_status && signal == SIGCHLD && (is_ignored || (action.flags & SA_NOCLDWAIT) != 0))
        tasks_.reap(child);
}

void Signals::reparent_children(Process& process) {
    Process* new_parent = process.parent;
    while (new_parent != nullptr && !new_parent->is_subreaper) new_parent = new_parent->parent;
    process.waitable_children.clear();
    for (const auto& [id, child] : std::exchange(process.children, {})) {
        set_parent(*child, new_parent);
        child->exit_signal = SIGCHLD;
        if (child->parent_death_signal != 0)
            send(*child, make_info(child->parent_death_signal, SI_USER, process));
        if (child->exit_status) notify_parent(*child, *child->exit_status);
    }
}

void Signals::stop_process(Process& process, int signal) {
    process.stopped = true;
    for (const auto& thread : process.threads) thread->state.wait.accepts_handoff = false;
    notify_parent(process, W_STOPCODE(signal));
}

void Signals::continue_process(Process& process) {
    constexpr int continued_status = 0xffff;
    if (!std::exchange(process.stopped, false)) return;
    for (const auto& thread : process.threads) scheduler_.unsuspend(*thread);
    notify_parent(process, continued_status);
}

void Signals::send_to_group(GuestId group, int signal) {
    for (const auto& [id, process] : tasks_.processes)
        if (process->group == group) send(*process, make_siginfo(signal, SI_KERNEL));
}

void Signals::hang_up_if_orphaned(GuestId group) {
    if (!has_stopped_member(tasks_, group) || !is_orphaned(tasks_, group)) return;
    send_to_group(group, SIGHUP);
    send_to_group(group, SIGCONT);
}

siginfo_t Signals::make_child_info(const Process& child, int status) {
    const auto [code, detail] = WIFCONTINUED(status) ? std::pair{CLD_CONTINUED, SIGCONT}
                                : WIFSTOPPED(status) ? std::pair{CLD_STOPPED, WSTOPSIG(status)}
                                : WIFEXITED(status)  ? std::pair{CLD_EXITED, WEXITSTATUS(status)}
                                                     : std::pair{CLD_KILLED, WTERMSIG(status)};
    siginfo_t info = make_info(SIGCHLD, code, child);
    info.si_status = detail;
    return info;
}

}  // namespace reprise
