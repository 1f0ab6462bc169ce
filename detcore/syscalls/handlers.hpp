// The families of the tracer's syscall handlers, each with the components that it uses.
#pragma once

#include <sched.h>

#include <optional>

#include "detcore/api/diagnostics.hpp"
#include "detcore/api/run_options.hpp"
#include "detcore/code/guest_code.hpp"
#include "detcore/dispatch/handler_table.hpp"
#include "detcore/events/event_stream.hpp"
#include "detcore/external/external_io.hpp"
#include "detcore/fs/open_files.hpp"
#include "detcore/fs/path_map.hpp"
#include "detcore/host/credentials.hpp"
#include "detcore/host/host_queries.hpp"
#include "detcore/process/lifecycle.hpp"
#include "detcore/process/pid_fd.hpp"
#include "detcore/process/signals.hpp"
#include "detcore/procfs/sources.hpp"
#include "detcore/sched/scheduler.hpp"
#include "detcore/task/task_table.hpp"
#include "detcore/terminal/terminals.hpp"
#include "detcore/time/timers.hpp"

namespace reprise::syscalls {

// clone fails with any of these.
constexpr uint32_t namespace_flags =
    CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET;

void add_emulated_file_handlers(HandlerTable& table, OpenFiles& open_files, Terminals& terminals);
void add_clone_handlers(HandlerTable& table, const RunOptions& options, Diagnostics& diagnostics,
                        TaskTable& tasks, OpenFiles& open_files, GuestCode& code, EventStream& events,
                        Lifecycle& lifecycle, PidFdRegistry& pid_fds, const CredentialReader& credentials);
void add_directory_handlers(HandlerTable& table, const RunOptions& options, HostQueries& host_queries,
                            OpenFiles& open_files, PathTranslator& paths, const procfs::Sources& procfs);
void add_priority_handlers(HandlerTable& table, TaskTable& tasks, HostQueries& host_queries,
                           const CredentialReader& credentials);
void add_process_handlers(HandlerTable& table, TaskTable& tasks, HostQueries& host_queries,
                          const CredentialReader& credentials);
void add_process_memory_handlers(HandlerTable& table, TaskTable& tasks);
void add_seccomp_handlers(HandlerTable& table, Diagnostics& diagnostics);
void add_signal_handlers(HandlerTable& table, Diagnostics& diagnostics, TaskTable& tasks,
                         OpenFiles& open_files, Signals& signals, ExternalIo& external_io);
void add_timer_handlers(HandlerTable& table, TaskTable& tasks, Timers& timers, OpenFiles& open_files,
                        Signals& signals);
void add_wait_handlers(HandlerTable& table, Diagnostics& diagnostics, TaskTable& tasks, Scheduler& scheduler,
                       OpenFiles& open_files, Signals& signals, PidFdRegistry& pid_fds);

// Serves prctl(PR_SET_SECCOMP, mode, program).
long set_seccomp_mode(Thread& thread, uint64_t mode, GuestAddress program);

// See Dispatcher::GuestFilter.
std::optional<long> apply_guest_filter(Signals& signals, Thread& thread);

}  // namespace reprise::syscalls
