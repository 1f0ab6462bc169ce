#include "detcore/dispatch/dispatcher.hpp"

#include <sched.h>

#include "base/error.hpp"
#include "detcore/api/syscall_table.hpp"

namespace reprise::syscalls {
namespace {

// Of the buffer in argument 1 of a translated call.
size_t get_output_size(uint64_t number, const SyscallArgs& args) {
    if (number == SYS_sched_getparam) return sizeof(sched_param);
    return number == SYS_sched_getattr ? std::min<size_t>(static_cast<uint32_t>(args[2]), page_size) : 0;
}

}  // namespace

Dispatcher::Dispatcher(TaskTable& tasks, HostQueries& host_queries, Diagnostics& diagnostics,
                       HandlerTable handlers, GuestFilter apply_guest_filter)
    : tasks_(tasks),
      host_queries_(host_queries),
      diagnostics_(diagnostics),
      handlers_(std::move(handlers)),
      apply_guest_filter_(std::move(apply_guest_filter)) {
    for (const SyscallRoute route : {SyscallRoute::stop, SyscallRoute::both})
        for (const uint16_t number : get_syscalls_with_route(route))
            if (handlers_.find(number) == nullptr)
                fail("internal error: {} has no handler", get_syscall_row(number).name);
}

// Executes the thread's syscall with guest ids replaced by host ids.
long Dispatcher::forward_with_host_ids(Thread& thread) {
    // After a uid change, this descriptor may be the only access to its memory.
    thread.process.memory.open_proc_mem();
    const uint64_t number = thread.registers.orig_rax;
    SyscallArgs args = thread.get_syscall_args();
    for (size_t i = 0; i < args.size(); i++) {
        if (syscall_arg_kinds[number][i] != ArgKind::id) continue;
        const GuestId id{static_cast<int32_t>(args[i])};
        const std::string_view name = get_syscall_row(number).name;
        const bool is_zombie = has_zombie_attributes(tasks_, thread, id);
        if (is_zombie && name.starts_with("sched_set")) return 0;
        // Neither a zombie nor the command's parent is a real process; report the caller's own values for
        // them.
        const bool reports_caller = (is_zombie || id == command_parent_pid) && name.starts_with("sched_get");
        args[i] = static_cast<uint64_t>(reports_caller ? 0 : tasks_.get_host_id(id));
    }
    const auto inject = [&] { return thread.inject_syscall(static_cast<long>(number), args); };
    const bool moves_data = std::ranges::contains(syscall_arg_kinds[number], ArgKind::address);
    if (moves_data && !thread.shared.settings.corrections.contains(Correction::recorded_scheduling))
        return inject();

    // Ids, priorities and the right to change them depend on the host.
    const long result = host_queries_.query(inject);
    if (const size_t size = get_output_size(number, args); result == 0 && size != 0) {
        const GuestAddress address{args[1]};
        const std::optional<std::string> output = host_queries_.query_string([&] {
            std::string bytes(size, '\0');
            bytes.resize(thread.process.memory.read_some(address, std::as_writable_bytes(std::span(bytes))));
            return std::optional(bytes);
        });
        thread.process.memory.write(address, std::as_bytes(std::span(output.value())));
    }
    return result;
}

SyscallResult Dispatcher::dispatch(Thread& thread) try {
    const uint64_t number = thread.registers.orig_rax;
    if (thread.state.seccomp_filter != 0 && thread.state.wait.attempts == 0)
        if (const std::optional<long> result = apply_guest_filter_(thread)) return *result;
    if (const HandlerTable::Handler* handler = handlers_.find(number)) return (*handler)(thread);

    const SyscallRow& row = get_syscall_row(number);
    const SyscallRoute route = get_syscall_route(number, thread.shared.settings.corrections);
    if (route == SyscallRoute::translate) return forward_with_host_ids(thread);

    if (route == SyscallRoute::denied) {
        diagnostics_.hint(fmt::format("the guest called {}, which Reprise denies", row.name));
        return -EPERM;
    }
    diagnostics_.note_uncontrolled(fmt::format("system call {}, which failed with ENOSYS", number));
    return -ENOSYS;
} catch (const BadAddress&) {
    return -EFAULT;
}

}  // namespace reprise::syscalls
