// Runs the syscalls that stop in the tracer.
#pragma once

#include <functional>
#include <optional>

#include "detcore/api/diagnostics.hpp"
#include "detcore/dispatch/handler_table.hpp"
#include "detcore/host/host_queries.hpp"
#include "detcore/task/task_table.hpp"

namespace reprise::syscalls {

class Dispatcher {
public:
    // Returns the syscall's result if the thread's own seccomp filter rejects it.
    using GuestFilter = std::function<std::optional<long>(Thread&)>;

    Dispatcher(TaskTable& tasks, HostQueries& host_queries, Diagnostics& diagnostics, HandlerTable handlers,
               GuestFilter apply_guest_filter);

    // One attempt at the syscall in the registers of `thread`. A BadAddress from a handler becomes EFAULT.
    SyscallResult dispatch(Thread& thread);

private:
    long forward_with_host_ids(Thread& thread);

    TaskTable& tasks_;
    HostQueries& host_queries_;
    Diagnostics& diagnostics_;
    HandlerTable handlers_;
    GuestFilter apply_guest_filter_;
};

}  // namespace reprise::syscalls
