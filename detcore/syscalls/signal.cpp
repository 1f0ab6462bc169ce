// Sending signals, taking them without a handler, and returning from one.
#include "detcore/dispatch/handler_helpers.hpp"
#include "detcore/process/kill_targets.hpp"
#include "detcore/process/pid_fd.hpp"
#include "detcore/process/signal_fd.hpp"
#include "detcore/process/signals.hpp"
#include "detcore/syscalls/handlers.hpp"
#include "tracer/signal_frame.hpp"

namespace reprise::syscalls {
namespace {

bool is_signal_or_zero(int signal) { return signal == 0 || is_signal(signal); }

// Returns nullopt if si_code claims to come from the kernel or kill and `target` is not the sender.
std::optional<siginfo_t> read_queued_siginfo(Thread& sender, GuestId target, Signal signal,
                                             RemotePtr<const siginfo_t> from) {
    constexpr size_t kernel_siginfo_size = 48;
    siginfo_t info = make_siginfo(0, 0);
    sender.process.memory.read(from.address,
                               std::as_writable_bytes(std::span(&info, 1)).first(kernel_siginfo_size));
    info.si_signo = signal;
    if ((info.si_code >= 0 || info.si_code == SI_TKILL) && target != sender.id) return std::nullopt;
    return info;
}

class SignalHandlers {
public:
    SignalHandlers(Diagnostics& diagnostics, TaskTable& tasks, OpenFiles& open_files, Signals& signals,
                   ExternalIo& external_io)
        : diagnostics_(diagnostics),
          tasks_(tasks),
          open_files_(open_files),
          signals_(signals),
          external_io_(external_io) {}

    SyscallResult sys_kill(Thread& thread, GuestId id, Signal signal) {
        const Process& sender = thread.process;
        const siginfo_t info = signals_.make_info(signal, SI_USER, sender);
        if (value(id) > 0 || !is_signal_or_zero(signal)) return signal_process(thread, id, info);
        long result = -ESRCH;
        for (const auto& [each, process] : tasks_.processes)
            if (is_kill_target(id, {sender.id, sender.group}, {each, process->group}))
                result = send_or_probe(*process, info);
        return result;
    }

    SyscallResult sys_tgkill(Thread& thread, GuestId process, GuestId id, Signal signal) {
        return signal_thread(process, id, signals_.make_info(signal, SI_TKILL, thread.process));
    }

    SyscallResult sys_tkill(Thread& thread, GuestId id, Signal signal) {
        return signal_thread(std::nullopt, id, signals_.make_info(signal, SI_TKILL, thread.process));
    }

    SyscallResult sys_rt_sigqueueinfo(Thread& thread, GuestId id, Signal signal,
                                      RemotePtr<const siginfo_t> from) {
        const std::optional<siginfo_t> info = read_queued_siginfo(thread, id, signal, from);
        return info ? signal_process(thread, id, *info) : -EPERM;
    }

    SyscallResult sys_rt_tgsigqueueinfo(Thread& thread, GuestId process, GuestId id, Signal signal,
                                        RemotePtr<const siginfo_t> from) {
        const std::optional<siginfo_t> info = read_queued_siginfo(thread, id, signal, from);
        return info ? signal_thread(process, id, *info) : -EPERM;
    }

    SyscallResult sys_pidfd_send_signal(Thread& thread, Fd fd, Signal signal, RemotePtr<const siginfo_t> from,
                                        unsigned flags) {
        if (flags != 0) return -EINVAL;
        const std::optional<GuestId> id = get_pidfd_target(thread, fd);
        if (!id) return -EBADF;
        return from ? sys_rt_sigqueueinfo(thread, *id, signal, from) : sys_kill(thread, *id, signal);
    }

    SyscallResult sys_rt_sigtimedwait(Thread& thread, RemotePtr<const SignalSet> set_ptr,
                                      RemotePtr<siginfo_t> to, RemotePtr<const timespec> timeout,
                                      size_t set_size) {
        SharedState& shared = thread.shared;
        const timespec duration = timeout ? thread.read(timeout) : timespec{INT64_MAX, 0};
        if (set_size != sizeof(SignalSet) || !is_valid(duration)) return -EINVAL;
        const SignalSet set = thread.read(set_ptr) & ~unblockable_signals;
        if (const std::optional<siginfo_t> info = dequeue_signal(thread, set)) {
            copy_out_if_nonnull(thread, to, *info);
            return info->si_signo;
        }
        const VirtualTime deadline = compute_deadline(shared, to_nanoseconds(duration));
        if (shared.now >= deadline) return -EAGAIN;
        thread.state.wait.signals = set;
        return block_thread(thread, WaitReason::signal, interrupted, 0, deadline);
    }

    SyscallResult sys_rt_sigreturn(Thread& thread) {
        try {
            const uint64_t handlers_rsp = thread.registers.rsp;
            const SignalContext context =
                pop_signal_frame(thread.tracee, thread.process.memory, thread.registers);
            thread.state.mask = context.mask & ~unblockable_signals;
            if (!is_on_alternate_stack(thread.state, handlers_rsp))
                thread.state.alternate_stack = (context.alternate_stack.ss_flags & SS_DISABLE) != 0
                                                   ? stack_t{}
                                                   : context.alternate_stack;
        } catch (const BadAddress&) {
            signals_.force(thread, make_siginfo(SIGSEGV, SI_KERNEL));
        }
        return SyscallResult(SyscallResult::Kind::no_return);
    }

    SyscallResult sys_signalfd4(Thread& thread, Fd fd, RemotePtr<const SignalSet> set_ptr, size_t set_size,
                                unsigned flags) {
        if (set_size != sizeof(SignalSet)) return -EINVAL;
        const SignalSet set = thread.read(set_ptr);
        if (fd == Fd::none)
            return EmulatedFile::open(open_files_, thread, std::make_unique<SignalFd>(signals_, set), flags);
        auto* existing = find_file_state<SignalFd>(open_files_, thread, fd);
        if (existing == nullptr) return get_bad_fd_error(thread, fd);
        existing->set_mask(set);
        return value(fd);
    }

    SyscallResult sys_signalfd(Thread& thread, Fd fd, RemotePtr<const SignalSet> set_ptr, size_t set_size) {
        return sys_signalfd4(thread, fd, set_ptr, set_size, 0);
    }

private:
    template <typename Target>
    long send_or_probe(Target& target, const siginfo_t& info) {
        return info.si_signo == 0 || signals_.send(target, info) ? 0 : -EAGAIN;
    }

    // A live host process, named in a lock file perhaps, must not look dead. It is never signalled.
    long reject_host_process(Thread& thread, GuestId id) {
        if (id == command_parent_pid || id == init_pid) return -EPERM;
        if (value(id) <= 0 || id > command_parent_pid) return -ESRCH;
        diagnostics_.note_uncontrolled("which of the host's processes are alive");
        get_event_details(thread.shared).source = Source::uncontrolled;
        return external_io_.is_host_process_alive(value(id)) ? -EPERM : -ESRCH;
    }

    long signal_process(Thread& sender, GuestId id, const siginfo_t& info) {
        if (!is_signal_or_zero(info.si_signo)) return -EINVAL;
        if (info.si_signo == 0 && id == command_parent_pid && is_live_ancestor(sender.shared, id)) return 0;
        const Thread* thread = tasks_.find_thread(id);
        Process* process = thread != nullptr ? &thread->process : tasks_.find_process(id);
        return process != nullptr ? send_or_probe(*process, info) : reject_host_process(sender, id);
    }

    long signal_thread(std::optional<GuestId> process, GuestId id, const siginfo_t& info) {
        if (!is_signal_or_zero(info.si_signo) || value(id) <= 0 || value(process.value_or(id)) <= 0)
            return -EINVAL;
        Thread* thread = tasks_.find_thread(id);
        // A leader that has ended is still there until its process has been waited for.
        if (thread == nullptr)
            return process.value_or(id) == id && tasks_.find_process(id) != nullptr ? 0 : -ESRCH;
        return process.value_or(thread->process.id) == thread->process.id ? send_or_probe(*thread, info)
                                                                          : -ESRCH;
    }

    // A pidfd, or an open /proc/PID.
    std::optional<GuestId> get_pidfd_target(Thread& thread, Fd fd) {
        if (const PidFd* pid_fd = find_file_state<PidFd>(open_files_, thread, fd))
            return pid_fd->get_process_id();
        const FileDescription* file = thread.get_fd_table().find(fd);
        const std::string path(file != nullptr ? get_path(thread.shared, *file) : "");
        if (path == "/proc/self") return thread.process.id;
        const GuestId id{path.starts_with("/proc/") ? std::atoi(path.c_str() + std::strlen("/proc/")) : 0};
        return value(id) > 0 ? std::optional(id) : std::nullopt;
    }

    Diagnostics& diagnostics_;
    TaskTable& tasks_;
    OpenFiles& open_files_;
    Signals& signals_;
    ExternalIo& external_io_;
};

}  // namespace

void add_signal_handlers(HandlerTable& table, Diagnostics& diagnostics, TaskTable& tasks,
                         OpenFiles& open_files, Signals& signals, ExternalIo& external_io) {
    table.add<SignalHandlers>(diagnostics, tasks, open_files, signals, external_io);
}

}  // namespace reprise::syscalls
