// Creation and exit of threads and processes.
#include <sched.h>
#include <sys/wait.h>

#include "detcore/dispatch/handler_helpers.hpp"
#include "detcore/process/lifecycle.hpp"
#include "detcore/process/pid_fd.hpp"
#include "detcore/syscalls/handlers.hpp"

namespace reprise::syscalls {
namespace {

// Passed to the kernel. The other flags are emulated here, with guest ids.
constexpr uint64_t passthrough_clone_flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND |
                                             CLONE_THREAD | CLONE_SYSVSEM | CLONE_SETTLS | CLONE_IO;

// Linux ignores an address that it cannot write to.
void store_id(GuestMemory& memory, RemotePtr<GuestId> to, GuestId id) {
    try {
        memory.store(to.address, id);
    } catch (const BadAddress&) {
    }
}

class CloneHandlers {
public:
    CloneHandlers(const RunOptions& options, Diagnostics& diagnostics, TaskTable& tasks,
                  OpenFiles& open_files, GuestCode& code, EventStream& events, Lifecycle& lifecycle,
                  PidFdRegistry& pid_fds, const CredentialReader& credentials)
        : options_(options),
          diagnostics_(diagnostics),
          tasks_(tasks),
          open_files_(open_files),
          code_(code),
          events_(events),
          lifecycle_(lifecycle),
          pid_fds_(pid_fds),
          credentials_(credentials) {}

    SyscallResult sys_clone(Thread& thread, uint64_t flags, RemotePtr<void> stack,
                            RemotePtr<GuestId> parent_tid, RemotePtr<GuestId> child_tid,
                            RemotePtr<void> tls) {
        if (thread.state.wait.attempts > 0)
            return wait_for_vfork_child(thread, thread.state.wait.blocking_process);
        if ((flags & namespace_flags) != 0) return -EPERM;
        if (is_at_task_limit(thread) || !can_create_task()) return -EAGAIN;
        if ((flags & CLONE_VM) == 0) code_.prepare_to_fork(thread);
        // CLONE_PTRACE attaches the child without another stop of its parent.
        const uint64_t real_flags = (flags & passthrough_clone_flags) | CLONE_PTRACE |
                                    ((flags & CLONE_THREAD) != 0 ? 0 : CLONE_PARENT | SIGCHLD);
        const long task = thread.inject_syscall(SYS_clone, {real_flags, 0, 0, 0, value(tls.address)});
        if (task < 0) return task;

        Thread& child = lifecycle_.add_child(thread, static_cast<pid_t>(task), flags);
        if (stack) child.registers.rsp = value(stack.address);
        if ((flags & CLONE_SETTLS) != 0) child.registers.fs_base = value(tls.address);
        if ((flags & CLONE_CHILD_CLEARTID) != 0) child.state.tid_to_clear = value(child_tid.address);
        if ((flags & CLONE_CHILD_SETTID) != 0) store_id(child.process.memory, child_tid, child.id);
        if ((flags & CLONE_PARENT_SETTID) != 0) store_id(thread.process.memory, parent_tid, child.id);
        if ((flags & CLONE_PIDFD) != 0)
            thread.process.memory.store(
                parent_tid.address, static_cast<int>(pid_fds_.open(open_files_, thread, child.process, 0)));
        if ((flags & CLONE_SETTLS) == 0) get_event_details(thread.shared).unused_args = 1;
        events_.notify_thread_start(child);
        return wait_for_vfork_child(thread, child.id);
    }

    SyscallResult sys_fork(Thread& thread) { return sys_clone(thread, SIGCHLD, {}, {}, {}, {}); }
    SyscallResult sys_vfork(Thread& thread) {
        return sys_clone(thread, CLONE_VM | CLONE_VFORK | SIGCHLD, {}, {}, {}, {});
    }

    SyscallResult sys_exit(Thread& thread, int code) {
        lifecycle_.exit_thread(thread, W_EXITCODE(code & 0xff, 0));
        return SyscallResult(SyscallResult::Kind::no_return);
    }

    SyscallResult sys_exit_group(Thread& thread, int code) {
        lifecycle_.exit_process(thread, W_EXITCODE(code & 0xff, 0));
        return SyscallResult(SyscallResult::Kind::no_return);
    }

private:
    // Like Linux, counts zombies, and exempts root.
    bool is_at_task_limit(const Thread& thread) {
        const std::optional<rlimit>& limit = thread.process.state.task_limit;
        if (!limit || tasks_.threads.size() + tasks_.processes.size() < limit->rlim_cur) return false;
        const auto zombie_count = std::ranges::count_if(
            tasks_.processes, [](const auto& entry) { return entry.second->exit_status.has_value(); });
        if (tasks_.threads.size() + static_cast<size_t>(zombie_count) < limit->rlim_cur) return false;
        const Credentials credentials = credentials_.get(thread);
        return credentials.users[0] != 0 && credentials.get_euid() != 0;
    }

    bool can_create_task() {
        const uint64_t limit = options_.session.limits.nproc;
        if (limit != 0 && tasks_.threads.size() >= limit) return false;
        if (tasks_.threads.size() + 1 < max_threads) return true;
        diagnostics_.hint(
            fmt::format("the guest reached Reprise's limit of {} live threads", max_threads - 1));
        return false;
    }

    // Only a fatal signal interrupts this wait.
    SyscallResult wait_for_vfork_child(Thread& parent, GuestId child) {
        const Process* process = tasks_.find_process(child);
        if (process == nullptr || process->vfork_parent != parent.id) return value(child);
        parent.state.wait = {.deadline = VirtualTime::never,
                             .attempts = 1,
                             .reason = WaitReason::vfork_child,
                             .blocking_process = child};
        return SyscallResult(SyscallResult::Kind::waiting);
    }

    const RunOptions& options_;
    Diagnostics& diagnostics_;
    TaskTable& tasks_;
    OpenFiles& open_files_;
    GuestCode& code_;
    EventStream& events_;
    Lifecycle& lifecycle_;
    PidFdRegistry& pid_fds_;
    const CredentialReader& credentials_;
};

}  // namespace

void add_clone_handlers(HandlerTable& table, const RunOptions& options, Diagnostics& diagnostics,
                        TaskTable& tasks, OpenFiles& open_files, GuestCode& code, EventStream& events,
                        Lifecycle& lifecycle, PidFdRegistry& pid_fds, const CredentialReader& credentials) {
    table.add<CloneHandlers>(options, diagnostics, tasks, open_files, code, events, lifecycle, pid_fds,
                             credentials);
}

}  // namespace reprise::syscalls
