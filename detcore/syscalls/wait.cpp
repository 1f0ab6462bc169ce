// Waiting for children, and the little of ptrace that a leak checker needs to stop its own process.
#include <elf.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "detcore/abi/resource_usage.hpp"
#include "detcore/dispatch/handler_helpers.hpp"
#include "detcore/process/pid_fd.hpp"
#include "detcore/syscalls/handlers.hpp"

namespace reprise::syscalls {
namespace {

constexpr int id_type_pidfd = 3;
constexpr auto wait_clone_flag = static_cast<unsigned>(__WCLONE);
constexpr unsigned common_options = WNOHANG | WSTOPPED | WCONTINUED | __WNOTHREAD | __WALL | wait_clone_flag;

struct WaitFilter {
    idtype_t type;
    GuestId id;
    unsigned options;

    bool matches_child(const Process& child) const {
        const bool is_clone = child.exit_signal != SIGCHLD;
        return ((options & __WALL) != 0 || is_clone == ((options & wait_clone_flag) != 0)) &&
               (type == P_ALL || (type == P_PID ? child.id : child.group) == id);
    }

    bool matches_status(int status) const {
        return (options & (WIFCONTINUED(status) ? WCONTINUED : WIFSTOPPED(status) ? WSTOPPED : WEXITED)) != 0;
    }
};

bool has_child(const Process& parent, const WaitFilter& filter) {
    if (filter.type != P_PID)
        return std::ranges::any_of(parent.children,
                                   [&](const auto& child) { return filter.matches_child(*child.second); });
    const auto child = parent.children.find(filter.id);
    return child != parent.children.end() && filter.matches_child(*child->second);
}

long copy_out_register_set(Thread& thread, Thread& target, uint64_t set, RemotePtr<iovec> iovec_ptr) {
    iovec buffer = thread.read(iovec_ptr);
    const std::span general = std::as_bytes(std::span(&target.registers, 1));
    const std::vector<std::byte> bytes =
        set == NT_PRSTATUS ? std::vector(general.begin(), general.end()) : target.tracee.get_extended_state();
    if (set != NT_PRSTATUS && set != NT_X86_XSTATE) return -EINVAL;
    buffer.iov_len = std::min(buffer.iov_len, bytes.size());
    thread.process.memory.write(GuestAddress{reinterpret_cast<uint64_t>(buffer.iov_base)},
                                std::span(bytes).first(buffer.iov_len));
    thread.write(iovec_ptr, buffer);
    return 0;
}

class WaitHandlers {
public:
    WaitHandlers(Diagnostics& diagnostics, TaskTable& tasks, Scheduler& scheduler, OpenFiles& open_files,
                 Signals& signals, PidFdRegistry& pid_fds)
        : diagnostics_(diagnostics),
          tasks_(tasks),
          scheduler_(scheduler),
          open_files_(open_files),
          signals_(signals),
          pid_fds_(pid_fds) {}

    SyscallResult sys_wait4(Thread& thread, GuestId id, RemotePtr<int> status, unsigned options,
                            RemotePtr<rusage> usage) {
        if ((options & ~common_options) != 0) return -EINVAL;
        if (const Thread* traced = tasks_.find_thread(id);
            traced != nullptr && traced->ptracer == thread.process.id) {
            copy_out_if_nonnull(thread, status, W_STOPCODE(SIGSTOP));
            return value(id);
        }
        WaitFilter filter{P_PID, id, options | WEXITED};
        if (value(id) <= 0) {
            filter.type = value(id) == -1 ? P_ALL : P_PGID;
            filter.id =
                id == GuestId::none ? thread.process.group : GuestId{-std::max(value(id), -INT32_MAX)};
        }
        return wait_for_child(thread, filter, usage, [&](const Process& child, int pending) {
            copy_out_if_nonnull(thread, status, pending);
            return value(child.id);
        });
    }

    SyscallResult sys_waitid(Thread& thread, int type, GuestId id, RemotePtr<siginfo_t> info,
                             unsigned options, RemotePtr<rusage> usage) {
        if ((options & ~(common_options | WEXITED | WNOWAIT)) != 0 ||
            (options & (WEXITED | WSTOPPED | WCONTINUED)) == 0 || type < P_ALL || type > id_type_pidfd ||
            (type == P_PID && value(id) <= 0))
            return -EINVAL;
        bool is_nonblocking = false;
        if (type == id_type_pidfd) {
            const PidFd* pid_fd = find_file_state<PidFd>(open_files_, thread, Fd{value(id)});
            if (pid_fd == nullptr) return -EBADF;
            is_nonblocking = thread.get_fd_table().find(Fd{value(id)})->nonblocking;
            id = pid_fd->get_process_id();
        }
        const WaitFilter filter{type == id_type_pidfd ? P_PID : static_cast<idtype_t>(type),
                                id == GuestId::none ? thread.process.group : id,
                                options | (is_nonblocking ? WNOHANG : 0)};
        siginfo_t found{};
        const SyscallResult syscall_result =
            wait_for_child(thread, filter, usage, [&](const Process& child, int pending) {
                found = signals_.make_child_info(child, pending);
                return 0;
            });
        if (syscall_result.kind != SyscallResult::Kind::result || syscall_result.result != 0)
            return syscall_result;
        return found.si_signo == 0 && (options & WNOHANG) == 0 ? -EAGAIN
                                                               : copy_out_if_nonnull(thread, info, found);
    }

    SyscallResult sys_pidfd_open(Thread& thread, GuestId id, unsigned flags) {
        if (value(id) <= 0 || (flags & ~unsigned{O_NONBLOCK}) != 0) return -EINVAL;
        if (is_live_ancestor(thread.shared, id)) return pid_fds_.open(open_files_, thread, id, false, flags);
        const Process* process = tasks_.find_process(id);
        return process != nullptr ? pid_fds_.open(open_files_, thread, *process, flags) : -ESRCH;
    }

    // Every other thread is already stopped, so attaching only keeps the target from being scheduled.
    SyscallResult sys_ptrace(Thread& thread, int request, GuestId id, RemotePtr<void> address,
                             RemotePtr<void> data) {
        Thread* target = tasks_.find_thread(id);
        const bool is_attached = target != nullptr && target->ptracer == thread.process.id;
        if (request == PTRACE_ATTACH && target == nullptr) return -ESRCH;
        if (request == PTRACE_ATTACH && target->ptracer == GuestId::none &&
            &target->process != &thread.process) {
            target->ptracer = thread.process.id;
            target->state.wait.accepts_handoff = false;
            return 0;
        }
        if (is_attached && request == PTRACE_DETACH) {
            target->ptracer = GuestId::none;
            scheduler_.unsuspend(*target);
            return 0;
        }
        if (is_attached && request == PTRACE_GETREGS) {
            thread.write(RemotePtr<Registers>{data.address}, target->registers);
            return 0;
        }
        if (is_attached && request == PTRACE_GETREGSET)
            return copy_out_register_set(thread, *target, value(address.address), {data.address});
        diagnostics_.hint("the guest tried to use ptrace, but it is already traced by Reprise");
        return -EPERM;
    }

private:
    // Calls report(child, status) for the oldest child with a pending wait status, and returns its result.
    template <typename Report>
    SyscallResult wait_for_child(Thread& thread, const WaitFilter& filter, RemotePtr<rusage> usage,
                                 Report report) {
        Process& parent = thread.process;
        const auto& pending = parent.waitable_children;
        for (auto id = filter.type == P_PID ? pending.lower_bound(filter.id) : pending.begin();
             id != pending.end(); ++id) {
            Process& child = *parent.children.at(*id);
            if (filter.type == P_PID && child.id != filter.id) break;
            const int status = child.pending_wait_status.value_or(0);
            if (!filter.matches_child(child) || !filter.matches_status(status)) continue;
            if ((filter.options & WNOWAIT) == 0) {
                parent.waitable_children.erase(id);
                parent.state.children_usage.add_child(child.total_usage);
                if (child.exit_status) tasks_.reap(child);
            }
            copy_out_if_nonnull(thread, usage, make_rusage(thread.shared.settings, child.total_usage));
            return report(child, status);
        }
        if (!has_child(parent, filter)) return -ECHILD;
        if ((filter.options & WNOHANG) == 0) return block_thread(thread, WaitReason::child, restartable);
        get_event_details(thread.shared).idle = true;
        return 0;
    }

    Diagnostics& diagnostics_;
    TaskTable& tasks_;
    Scheduler& scheduler_;
    OpenFiles& open_files_;
    Signals& signals_;
    PidFdRegistry& pid_fds_;
};

}  // namespace

void add_wait_handlers(HandlerTable& table, Diagnostics& diagnostics, TaskTable& tasks, Scheduler& scheduler,
                       OpenFiles& open_files, Signals& signals, PidFdRegistry& pid_fds) {
    table.add<WaitHandlers>(diagnostics, tasks, scheduler, open_files, signals, pid_fds);
}

}  // namespace reprise::syscalls
