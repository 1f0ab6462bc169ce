#include "detcore/engine/parallel_watchdog.hpp"

#include <sstream>

#include "base/files.hpp"
#include "detcore/abi/signal_state.hpp"

namespace reprise {
namespace {

// Without a baseline, a capture reads every resident page that is not a file's.
std::chrono::nanoseconds estimate_first_capture_cost(const Process& process) {
    constexpr std::chrono::nanoseconds cost_per_page{700};
    long resident = 0;
    long shared = 0;
    std::istringstream(try_read_file(process.get_proc_path("statm")).value_or("")) >> resident >> resident >>
        shared;
    return (resident - shared) * cost_per_page;
}

}  // namespace

std::optional<std::chrono::nanoseconds> ParallelWatchdog::check_thread(const Thread& thread,
                                                                       VirtualTime host_time) {
    LastEvent& last = last_events_[thread.slot];
    if (last.thread != thread.id || last.event_count != thread.state.event_count) {
        last = {thread.id, thread.state.event_count, host_time};
        return std::nullopt;
    }
    if (host_time < thread.state.yield_time && get_deliverable_signals(thread.shared, thread.state) == 0)
        return std::nullopt;

    // The time slice grows with the cost of ending it.
    constexpr int slice_per_cost = 6;
    const MemoryBaseline& baseline = thread.process.address_space->baseline;
    const std::chrono::nanoseconds cost =
        baseline.fork ? baseline.capture_cost : estimate_first_capture_cost(thread.process);
    const std::chrono::nanoseconds duration(host_time - last.seen_at);
    return duration >= slice_per_cost * cost ? std::optional(duration) : std::nullopt;
}

}  // namespace reprise
