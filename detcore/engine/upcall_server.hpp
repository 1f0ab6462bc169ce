// What the tracer does for the stub in the middle of a syscall. None of it may affect the schedule.
#pragma once

#include "detcore/api/diagnostics.hpp"
#include "detcore/api/run_options.hpp"
#include "detcore/code/guest_code.hpp"
#include "detcore/engine/checkpoints.hpp"
#include "detcore/events/event_stream.hpp"
#include "detcore/external/external_io.hpp"
#include "detcore/fs/change_notifier.hpp"
#include "detcore/fs/path_map.hpp"
#include "detcore/host/credentials.hpp"
#include "detcore/host/host_queries.hpp"
#include "detcore/ipc/objects.hpp"
#include "detcore/process/lifecycle.hpp"
#include "detcore/procfs/sources.hpp"
#include "detcore/sched/tracer_token.hpp"
#include "detcore/task/scheduling_groups.hpp"
#include "detcore/task/task_table.hpp"

namespace reprise {

class UpcallServer {
public:
    UpcallServer(const RunOptions& options, SharedState& shared, Diagnostics& diagnostics, TaskTable& tasks,
                 HostQueries& host_queries, const CredentialReader& credentials, PathTranslator& paths,
                 ChangeNotifier& changes, GuestCode& code, EventStream& events, Lifecycle& lifecycle,
                 ExternalIo& external_io, ipc::Objects& ipc, const procfs::Sources& procfs,
                 std::span<RunObserver* const> observers, Checkpoints& checkpoints, TracerToken& token,
                 SchedulingGroups& groups)
        : options_(options),
          shared_(shared),
          diagnostics_(diagnostics),
          tasks_(tasks),
          host_queries_(host_queries),
          credentials_(credentials),
          paths_(paths),
          changes_(changes),
          code_(code),
          events_(events),
          lifecycle_(lifecycle),
          external_io_(external_io),
          ipc_(ipc),
          procfs_(procfs),
          observers_(observers),
          checkpoints_(checkpoints),
          token_(token),
          groups_(groups) {}

    // False if the thread has exited.
    bool serve(Thread& thread);

private:
    void notify_first_access(Thread& thread, Fd fd, std::string_view path);
    void handle_record_file(Thread& thread, Upcall& upcall);
    void handle_translate(Thread& thread, Upcall& upcall);

    const RunOptions& options_;
    SharedState& shared_;
    Diagnostics& diagnostics_;
    TaskTable& tasks_;
    HostQueries& host_queries_;
    const CredentialReader& credentials_;
    PathTranslator& paths_;
    ChangeNotifier& changes_;
    GuestCode& code_;
    EventStream& events_;
    Lifecycle& lifecycle_;
    ExternalIo& external_io_;
    ipc::Objects& ipc_;
    const procfs::Sources& procfs_;
    std::span<RunObserver* const> observers_;
    Checkpoints& checkpoints_;
    TracerToken& token_;
    SchedulingGroups& groups_;
};

}  // namespace reprise
