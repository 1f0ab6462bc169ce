// The handlers of the IPC syscalls, each family with the components that it uses.
#pragma once

#include "detcore/api/diagnostics.hpp"
#include "detcore/dispatch/handler_table.hpp"
#include "detcore/fs/open_files.hpp"
#include "detcore/host/credentials.hpp"
#include "detcore/host/host_queries.hpp"
#include "detcore/ipc/objects.hpp"
#include "detcore/process/signals.hpp"
#include "detcore/sched/scheduler.hpp"
#include "detcore/task/task_table.hpp"

namespace reprise::syscalls {

void add_message_queue_handlers(HandlerTable& table, ipc::Objects& ipc);
void add_semaphore_handlers(HandlerTable& table, ipc::Objects& ipc);
void add_shared_memory_handlers(HandlerTable& table, const CredentialReader& credentials, ipc::Objects& ipc);
void add_posix_queue_handlers(HandlerTable& table, Diagnostics& diagnostics, TaskTable& tasks,
                              Scheduler& scheduler, HostQueries& host_queries,
                              const CredentialReader& credentials, OpenFiles& open_files, Signals& signals,
                              ipc::Objects& ipc);

}  // namespace reprise::syscalls
