// Process groups, sessions and queries about other threads.
#include <sys/prctl.h>

#include "detcore/abi/stub_rlimits.hpp"
#include "detcore/dispatch/handler_helpers.hpp"
#include "detcore/host/credentials.hpp"
#include "detcore/syscalls/handlers.hpp"
#include "detcore/task/process_groups.hpp"

namespace reprise::syscalls {
namespace {

class ProcessHandlers {
public:
    ProcessHandlers(TaskTable& tasks, HostQueries& host_queries, const CredentialReader& credentials)
        : tasks_(tasks), host_queries_(host_queries), credentials_(credentials) {}

    SyscallResult sys_getpgid(Thread& thread, GuestId id) {
        const Process* process = find_process_or_caller(thread, id);
        if (is_live_ancestor(thread.shared, id)) return value(id);
        return process != nullptr ? value(process->group) : -ESRCH;
    }

    SyscallResult sys_getpgrp(Thread& thread) { return value(thread.process.group); }

    SyscallResult sys_getsid(Thread& thread, GuestId id) {
        const Process* process = find_process_or_caller(thread, id);
        if (is_live_ancestor(thread.shared, id)) return value(id);
        return process != nullptr ? value(process->session) : -ESRCH;
    }

    SyscallResult sys_setpgid(Thread& thread, GuestId id, GuestId group) {
        Process& caller = thread.process;
        Process* target = find_process_or_caller(thread, id);
        if (value(group) < 0) return -EINVAL;
        if (target == nullptr || (target != &caller && target->parent != &caller)) return -ESRCH;
        if (target->session != caller.session || target->session == target->id) return -EPERM;
        if (target != &caller && target->has_execed) return -EACCES;
        if (group == GuestId::none) group = target->id;
        const Process* member = group == target->id ? target : find_group_member(tasks_, group);
        if (member == nullptr || member->session != caller.session) return -EPERM;
        target->group = group;
        return 0;
    }

    SyscallResult sys_setsid(Thread& thread) {
        Process& process = thread.process;
        if (find_group_member(tasks_, process.id) != nullptr) return -EPERM;
        process.group = process.session = process.id;
        return value(process.id);
    }

    SyscallResult sys_prctl(Thread& thread, int option, uint64_t argument, uint64_t third,
                            uint64_t /*fourth*/, uint64_t /*fifth*/) {
        Process& process = thread.process;
        const RemotePtr<int> result_ptr{GuestAddress{argument}};
        get_event_details(thread.shared).unused_args = option == PR_GET_DUMPABLE ? 4 : 3;
        switch (option) {
            case PR_SET_PDEATHSIG:
                if (argument > signal_count) return -EINVAL;
                process.parent_death_signal = static_cast<int>(argument);
                return 0;
            case PR_GET_PDEATHSIG: return copy_out(thread, result_ptr, process.parent_death_signal);
            case PR_SET_SECCOMP: return set_seccomp_mode(thread, argument, GuestAddress{third});
            case PR_SET_CHILD_SUBREAPER: process.is_subreaper = argument != 0; return 0;
            case PR_GET_CHILD_SUBREAPER: return copy_out(thread, result_ptr, process.is_subreaper ? 1 : 0);
            // The real setting would shut the tracer out.
            case PR_SET_DUMPABLE:
                if (argument > 1) return -EINVAL;
                process.is_dumpable = argument != 0;
                return 0;
            case PR_GET_DUMPABLE: return process.is_dumpable ? 1 : 0;
            default: return -EINVAL;
        }
    }

    // For another process. The stub handles the caller's own limits.
    SyscallResult sys_prlimit64(Thread& thread, GuestId id, int resource, RemotePtr<const rlimit> new_limit,
                                RemotePtr<rlimit> old) {
        std::optional<rlimit> limit;
        if (new_limit) limit = thread.read(new_limit);
        if (limit && limit->rlim_cur > limit->rlim_max) return -EINVAL;
        if (has_zombie_attributes(tasks_, thread, id)) {
            id = thread.id;
            limit.reset();
        }
        const rlimit allowance = get_stub_allowance(thread.shared.settings, resource);
        const bool is_emulated = is_emulated_limit(thread.shared.settings, resource);
        const bool sets_host_limit = limit && !is_emulated;
        const RemotePtr<rlimit> real{scratch_address};
        if (sets_host_limit) thread.write(real, to_host_limit(*limit, allowance));
        const long result = thread.inject_syscall(
            SYS_prlimit64, {static_cast<uint64_t>(tasks_.get_host_id(id)), static_cast<uint64_t>(resource),
                            sets_host_limit ? value(real.address) : 0, value(real.address)});
        // A replay also sets the limit if permitted, but returns the recorded result.
        if (const long error = host_queries_.query([&] { return result; })) return error;
        rlimit previous = to_guest_limit(host_queries_.query([&] { return thread.read(real); }), allowance);
        if (is_emulated && !exchange_task_limit(find_process_or_caller(thread, id)->state, limit, previous,
                                                [&] { return credentials_.get(thread).get_euid(); }))
            return -EPERM;
        return copy_out_if_nonnull(thread, old, previous);
    }

    SyscallResult sys_get_robust_list(Thread& thread, GuestId id, RemotePtr<uint64_t> head,
                                      RemotePtr<size_t> size) {
        const Thread* target = find_thread_or_caller(thread, id);
        if (target == nullptr) return -ESRCH;
        copy_out(thread, size, sizeof(robust_list_head));
        return copy_out(thread, head, target->state.robust_list);
    }

    SyscallResult sys_sched_getaffinity(Thread& thread, GuestId id, size_t /*size*/, RemotePtr<uint64_t> to) {
        const Thread* target = find_thread_or_caller(thread, id);
        if (target == nullptr && find_process_or_caller(thread, id) == nullptr) return -ESRCH;
        const uint32_t cpu_count = thread.shared.get_cpu_count();
        const CpuSet allowed =
            (target != nullptr ? target->state.affinity : CpuAffinity{}).get_allowed_cpus(cpu_count);
        const auto mask = std::as_bytes(std::span(allowed.words)).first(get_cpu_mask_size(cpu_count));
        thread.process.memory.write(to.address, mask);
        add_to_digest(thread.shared, mask.data(), mask.size());
        return std::ssize(mask);
    }

    SyscallResult sys_sched_setaffinity(Thread& thread, GuestId id, size_t size,
                                        RemotePtr<const uint8_t> from) {
        Thread* target = find_thread_or_caller(thread, id);
        if (target == nullptr) return has_zombie_attributes(tasks_, thread, id) ? 0 : -ESRCH;
        const uint32_t cpu_count = thread.shared.get_cpu_count();
        CpuSet requested{};
        thread.process.memory.read(from.address, std::as_writable_bytes(std::span(requested.words))
                                                     .first(std::min(size, get_cpu_mask_size(cpu_count))));
        return target->state.affinity.restrict_to(requested, cpu_count) ? 0 : -EINVAL;
    }

    SyscallResult sys_sched_rr_get_interval(Thread& thread, GuestId id, RemotePtr<timespec> to) {
        if (value(id) < 0) return -EINVAL;
        return find_thread_or_caller(thread, id) != nullptr || has_zombie_attributes(tasks_, thread, id)
                   ? copy_out(thread, to, to_timespec(2 * millisecond))
                   : -ESRCH;
    }

private:
    Thread* find_thread_or_caller(Thread& caller, GuestId id) {
        return id == GuestId::none ? &caller : tasks_.find_thread(id);
    }

    Process* find_process_or_caller(Thread& caller, GuestId id) {
        Thread* thread = find_thread_or_caller(caller, id);
        return thread != nullptr ? &thread->process : tasks_.find_process(id);
    }

    TaskTable& tasks_;
    HostQueries& host_queries_;
    const CredentialReader& credentials_;
};

}  // namespace

void add_process_handlers(HandlerTable& table, TaskTable& tasks, HostQueries& host_queries,
                          const CredentialReader& credentials) {
    table.add<ProcessHandlers>(tasks, host_queries, credentials);
}

}  // namespace reprise::syscalls
