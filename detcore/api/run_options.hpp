// The options and the result of one run.
#pragma once

#include <chrono>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "detcore/abi/chacha20.hpp"
#include "detcore/abi/clock_pace.hpp"
#include "detcore/abi/corrections.hpp"
#include "detcore/api/chaos_options.hpp"
#include "detcore/api/cpu_allocation.hpp"
#include "detcore/api/external_network.hpp"
#include "detcore/api/host_info.hpp"
#include "detcore/api/record_interfaces.hpp"
#include "detcore/api/run_observer.hpp"
#include "detcore/api/schedule.hpp"
#include "detcore/api/standard_input.hpp"
#include "sandbox/process_session.hpp"

namespace reprise {

class CallerDescriptors;
class Debugger;
class RunController;

using Epoch = std::chrono::sys_time<std::chrono::nanoseconds>;

// The present, rounded up so that no file seems to be from the future.
Epoch get_default_epoch();

// See docs/timing.md.
enum class Timing : uint8_t { virtual_time, real };

enum class Network : uint8_t { local, host };

// The guest gets `copy` wherever it names `origin`. Both are absolute.
struct Redirect {
    std::string origin;
    std::string copy;
};

struct RunResult;

struct LiveMode {};
struct RecordMode {
    HostRecorder* recorder;
};
struct ReplayMode {
    RecordedHost* host;
};
using RunMode = std::variant<LiveMode, RecordMode, ReplayMode>;

// Fills RunResult::stack_samples while `thread` computes after those events, by its own count.
struct StackSampling {
    GuestId thread = GuestId::none;
    uint64_t first_event = 0;
    uint64_t last_event = 0;
    std::chrono::nanoseconds period{};  // of the host's CPU time
};

struct RunOptions {
    SessionOptions session;  // with the guest's whole environment; `nproc` is enforced here
    uint64_t rng_seed = 0;
    std::optional<EntropyKey> entropy_key;  // replaces rng_seed; a secret, which only a recording may store
    uint64_t sched_seed = 0;                // any but zero shuffles the threads that are ready together
    Chaos chaos;
    Epoch epoch = get_default_epoch();
    bool is_epoch_explicit = false;  // the user or a stored run gave it
    Timing timing = Timing::virtual_time;
    ClockPace clock_pace;
    uint32_t guard_stop_limit = 800;  // see detcore/abi/guarded_memory.hpp
    CorrectionSet corrections;
    std::shared_ptr<CallerDescriptors> caller_descriptors;  // null if the command inherits none
    HostInfo host = query_host_info();
    CpuAllocation cpus;
    bool clamp_mtimes = false;
    Network network = Network::local;
    std::vector<AllowedHost> allowed_hosts;             // reachable under Network::local
    std::shared_ptr<ExternalNetwork> external_network;  // overrides the host's network
    std::optional<std::chrono::nanoseconds> timeout;
    std::vector<Redirect> redirects;
    std::vector<std::string> report_files;  // absolute: Reprise's logs and reports, left out of listings
    std::set<uint64_t> stack_events;
    bool explains_switches = false;
    // Fills RunResult::conflicting_accesses while the switch at this point keeps its thread from an access.
    std::optional<SwitchPoint> watched_switch;
    bool output_is_terminal = false;  // for isatty() alone, so that the guest flushes each line; never stored
    bool shows_deadlock_stacks = true;
    bool samples_cpu_time = false;  // fills RunResult::cpu_samples
    StackSampling stack_sampling;
    bool patching = true;
    std::optional<Schedule> schedule_to_follow;
    // Asked once no guest process is left. If it returns true, nothing in TMPDIR is an only copy.
    std::function<bool(const RunResult&)> will_be_undone;
    RunMode mode;
    RunController* controller = nullptr;
    Debugger* debugger = nullptr;

    bool has_external_access() const { return network == Network::host || !allowed_hosts.empty(); }
    bool is_recording() const { return std::holds_alternative<RecordMode>(mode); }
    bool is_replay() const { return std::holds_alternative<ReplayMode>(mode); }
};

enum class ExitReason : uint8_t {
    finished,   // the command exited or died of a signal
    not_found,  // it never started
    not_runnable,
    deadlock,
    refused,
    output_bound,
    memory_bound,
    timeout,
    cpu_limit,    // RLIMIT_CPU killed a process, which real time decides
    interrupted,  // Reprise received a termination signal; `status` is the command's, or else that signal
};

// Thrown to end the run at once, from any depth. An observer may throw it too.
struct RunEnded {
    ExitReason reason;
    std::string message;
};

inline RunEnded make_stub_corruption_error() {
    return {ExitReason::refused, "the guest corrupted the memory of Reprise's stub"};
}

// Where the running thread stood at a tick of the watchdog.
struct CpuSample {
    GuestId thread;
    uint64_t event;  // by the thread's own count
    GuestId process;
    std::chrono::nanoseconds process_cpu_time;  // the host's
};

struct StackSample {
    GuestId thread;
    uint64_t after_event;  // by the run's count
    Stack stack;
};

struct RunResult {
    ExitReason exit_reason = ExitReason::finished;
    int status = 0;                  // the command's, as waitpid gives it
    std::string message;             // why it did not finish; may have several lines, and holds guest text
    std::vector<std::string> notes;  // always reported, such as descendants that were killed
    std::vector<std::string> hints;  // reported if the command failed
    std::vector<std::string> uncontrolled;  // sorted
    Schedule schedule;
    std::vector<AppliedSwitch> switches;  // determined by the options
    std::vector<TracedAccess> accesses;
    std::vector<CpuSample> cpu_samples;
    std::vector<StackSample> stack_samples;
    std::vector<StackSample> conflicting_accesses;  // the first few

    uint64_t event_count = 0;
    std::optional<uint64_t> interrupted_after;      // the events that preceded a signal to stop
    std::optional<size_t> first_missed_preemption;  // of schedule_to_follow, because memory differed there
    uint64_t process_count = 0;
    uint64_t thread_count = 0;
    uint64_t time_slice_count = 0;
    uint64_t tracer_stops = 0;
    unsigned token_held_percent = 0;  // of the time in which threads ran under measured timing
    VirtualTime elapsed = VirtualTime::start;
    VirtualTime max_observed_file_time = VirtualTime::start;  // that stat returned for a file outside TMPDIR
};

}  // namespace reprise
