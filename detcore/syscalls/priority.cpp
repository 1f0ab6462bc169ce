// CPU and I/O priorities. The host stores them, for the threads that Reprise selects.
#include <linux/ioprio.h>

#include <algorithm>
#include <expected>
#include <optional>
#include <vector>

#include "detcore/dispatch/handler_helpers.hpp"
#include "detcore/syscalls/handlers.hpp"

namespace reprise::syscalls {
namespace {

// A lower value is a higher priority, but a thread without a class counts as best-effort.
long rank_io_priority(long priority) {
    constexpr long default_priority = IOPRIO_CLASS_BE << IOPRIO_CLASS_SHIFT | IOPRIO_NORM;
    return priority >> IOPRIO_CLASS_SHIFT == IOPRIO_CLASS_NONE ? default_priority : priority;
}

class PriorityHandlers {
public:
    PriorityHandlers(TaskTable& tasks, HostQueries& host_queries, const CredentialReader& credentials)
        : tasks_(tasks), host_queries_(host_queries), credentials_(credentials) {}

    // The system call returns 20 minus the nice value.
    SyscallResult sys_getpriority(Thread& thread, int which, GuestId id) {
        const Results results = call_for_targets(thread, SYS_getpriority, PRIO_PROCESS, which, id, {});
        return results ? std::ranges::max(*results) : results.error();
    }

    SyscallResult sys_setpriority(Thread& thread, int which, GuestId id, int priority) {
        return call_for_targets(thread, SYS_setpriority, PRIO_PROCESS, which, id, priority).error_or(0);
    }

    SyscallResult sys_ioprio_get(Thread& thread, int which, GuestId id) {
        if (!thread.shared.settings.corrections.contains(Correction::io_priorities)) return 0;
        const Results results = call_for_targets(thread, SYS_ioprio_get, IOPRIO_WHO_PROCESS, which, id, {});
        return results ? std::ranges::min(*results, {}, rank_io_priority) : results.error();
    }

    SyscallResult sys_ioprio_set(Thread& thread, int which, GuestId id, int priority) {
        if (!thread.shared.settings.corrections.contains(Correction::io_priorities)) return 0;
        return call_for_targets(thread, SYS_ioprio_set, IOPRIO_WHO_PROCESS, which, id, priority).error_or(0);
    }

private:
    using Results = std::expected<std::vector<long>, long>;

    // Host groups and users include host processes, so they are never passed to the kernel.
    std::vector<const Thread*> find_targets(Thread& caller, long which, GuestId id) {
        if (which == PRIO_PROCESS) {
            const Thread* found = id == GuestId::none ? &caller : tasks_.find_thread(id);
            return found != nullptr ? std::vector{found} : std::vector<const Thread*>();
        }
        const GuestId group = id == GuestId::none ? caller.process.group : id;
        const uint32_t user = id == GuestId::none && which == PRIO_USER ? credentials_.get(caller).users[0]
                                                                        : static_cast<uint32_t>(id);
        std::vector<const Thread*> targets;
        for (const auto& [each, process] : tasks_.processes)
            for (const auto& thread : process->threads)
                if (which == PRIO_PGRP ? process->group == group : credentials_.get(*thread).users[0] == user)
                    targets.push_back(thread.get());
        return targets;
    }

    // Makes system call `number` for each selected thread. In both families of calls, the values of `which`
    // for a thread, a group and a user are consecutive from `which_thread`.
    Results call_for_targets(Thread& thread, long number, long which_thread, int which, GuestId id,
                             std::optional<int> new_priority) {
        const long scope = which - which_thread;
        if (scope < PRIO_PROCESS || scope > PRIO_USER) return std::unexpected(-EINVAL);
        if (scope == PRIO_PROCESS && has_zombie_attributes(tasks_, thread, id)) {
            if (new_priority) return {};
            id = thread.id;
        }
        std::vector<long> results;
        for (const Thread* target : find_targets(thread, scope, id)) {
            const SyscallArgs args{static_cast<uint64_t>(which_thread),
                                   static_cast<uint64_t>(target->tracee.id()),
                                   static_cast<uint64_t>(new_priority.value_or(0))};
            results.push_back(host_queries_.query([&] { return thread.inject_syscall(number, args); }));
        }
        const long lowest_result = results.empty() ? -ESRCH : std::ranges::min(results);
        return lowest_result < 0 ? std::unexpected(lowest_result) : Results(results);
    }

    TaskTable& tasks_;
    HostQueries& host_queries_;
    const CredentialReader& credentials_;
};

}  // namespace

void add_priority_handlers(HandlerTable& table, TaskTable& tasks, HostQueries& host_queries,
                           const CredentialReader& credentials) {
    table.add<PriorityHandlers>(tasks, host_queries, credentials);
}

}  // namespace reprise::syscalls
