// Owns the components of one run, gives each the others that it uses, and runs time slices until the run is
// over.
#pragma once

#include "detcore/engine/parallel_runner.hpp"
#include "detcore/engine/stub_setup.hpp"
#include "detcore/external/io_signals.hpp"
#include "detcore/external/passed_descriptors.hpp"
#include "detcore/process/pid_fd.hpp"
#include "detcore/syscalls/handlers.hpp"
#include "tracer/ticker.hpp"

namespace reprise {

class Engine {
public:
    Engine(const RunOptions& options, SessionLink& link, StandardInput& input,
           std::span<RunObserver* const> observers);
    Engine(const Engine&) = delete;
    Engine& operator=(const Engine&) = delete;

    // On the tracer's thread: seizes the command when the link has it. No guest is left afterwards.
    void run_tracer_loop();

    // Once the result is final.
    void dispose_tmpdir() { paths_.dispose_tmpdir(options_, result_); }

    const StubSegment& get_segment() const { return segment_; }
    const Settings& get_settings() const { return shared_.settings; }
    bool has_seized_command() const { return tasks_.process_count != 0; }
    PassedDescriptors& get_passed_descriptors() { return passed_descriptors_; }
    RunResult& get_result() { return result_; }

private:
    syscalls::HandlerTable make_handler_table();
    std::unique_ptr<SwitchPolicy> make_chooser();
    void on_process_exit(const Process& process);
    RunEnded make_deadlock_end() const;
    void advance_idle_clock();
    void run_next_slice();
    template <typename Step>
    void run_handling_deaths(Step step);
    void report_surviving_processes();
    void wait_for_syscall_exit();
    void run_to_end(Tracee command, Ticker& ticker);
    void drain_last_events();

    const RunOptions& options_;
    SessionLink& link_;
    std::span<RunObserver* const> observers_;
    RunResult result_;
    Diagnostics diagnostics_{result_};

    // In the order of their dependencies.
    StubSegment segment_;
    SharedState& shared_ = *static_cast<SharedState*>(segment_.state());
    PtraceContext ptrace_{segment_};
    Patcher patcher_{make_patch_target(segment_, options_.patching)};
    HostQueries host_queries_{shared_, options_};
    CredentialReader credentials_{options_.host, host_queries_};
    PathTranslator paths_{options_, shared_, diagnostics_, host_queries_};
    Timers timers_{shared_.now};
    TaskTable tasks_;
    Scheduler scheduler_{shared_, options_};
    CorePlacement core_{shared_, tasks_};
    SchedulingGroups groups_{tasks_};
    TracerToken token_{options_, shared_, result_};
    PreemptionPlan plan_{options_, patcher_};
    DebugDriver debug_{options_.debugger, plan_};
    Deadlines deadlines_{tasks_, timers_, scheduler_};
    ChangeNotifier changes_{shared_, paths_, observers_};
    Unwinder unwinder_{options_, patcher_, paths_};
    EventStream events_{options_, shared_, changes_, unwinder_, observers_};
    GuestCode code_{options_, shared_, diagnostics_, patcher_, tasks_};
    Signals signals_{shared_, tasks_, scheduler_, options_.host.user};
    Lifecycle lifecycle_{options_, shared_,  result_,
                         ptrace_,  tasks_,   scheduler_,
                         events_,  signals_, std::bind_front(&Engine::on_process_exit, this)};
    SignalDelivery delivery_{tasks_, scheduler_, events_, signals_, lifecycle_};
    PidFdRegistry pid_fds_;
    ipc::Objects ipc_{tasks_, scheduler_, credentials_};
    OpenFiles open_files_{shared_};
    Terminals terminals_{tasks_, signals_, open_files_, options_.host.user};
    procfs::Sources procfs_{options_,     shared_,    tasks_,        open_files_, paths_,
                            credentials_, terminals_, host_queries_, diagnostics_};
    ExternalIo external_io_{options_,   shared_,       result_, diagnostics_, ptrace_, tasks_,
                            scheduler_, host_queries_, events_, signals_,     link_};
    PassedDescriptors passed_descriptors_{options_,   shared_,      host_queries_, tasks_,
                                          scheduler_, external_io_, diagnostics_};
    IoSignals io_signals_{shared_, tasks_, signals_};
    syscalls::Dispatcher dispatcher_{tasks_, host_queries_, diagnostics_, make_handler_table(),
                                     std::bind_front(syscalls::apply_guest_filter, std::ref(signals_))};
    Checkpoints checkpoints_{options_, external_io_, plan_, debug_};
    UpcallServer upcalls_{options_, shared_,  diagnostics_, tasks_,       host_queries_, credentials_,
                          paths_,   changes_, code_,        events_,      lifecycle_,    external_io_,
                          ipc_,     procfs_,  observers_,   checkpoints_, token_,        groups_};
    Switcher switcher_{options_,   shared_,   result_,      patcher_,
                       scheduler_, unwinder_, external_io_, make_chooser()};
    SemaphoreGuard semaphores_{shared_, groups_, events_};
    StopDecoder decoder_{shared_,  patcher_, ptrace_, tasks_,     scheduler_, host_queries_,
                         paths_,   code_,    events_, signals_,   lifecycle_, switcher_,
                         upcalls_, plan_,    debug_,  semaphores_};
    Watchdog watchdog_{options_, shared_, scheduler_, deadlines_, external_io_, plan_};
    CpuSampler sampler_{options_, result_, unwinder_};
    Preemptor preemptor_{options_, shared_,    result_,    diagnostics_, patcher_,     ptrace_,
                         timers_,  scheduler_, deadlines_, events_,      external_io_, switcher_,
                         decoder_, watchdog_,  sampler_,   plan_};
    TimeSliceRunner time_slices_{options_,    shared_,     ptrace_,    tasks_,    scheduler_,   deadlines_,
                                 open_files_, events_,     signals_,   delivery_, external_io_, switcher_,
                                 decoder_,    dispatcher_, preemptor_, core_,     checkpoints_};
    ParallelRunner parallel_{options_,   shared_,    ptrace_,      tasks_,     timers_,
                             scheduler_, deadlines_, token_,       lifecycle_, external_io_,
                             decoder_,   preemptor_, time_slices_, core_};
};

}  // namespace reprise
