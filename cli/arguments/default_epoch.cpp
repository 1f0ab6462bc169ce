#include "cli/arguments/default_epoch.hpp"

#include <fmt/ranges.h>

#include <thread>

#include "base/error.hpp"
#include "cli/output/exit_status.hpp"
#include "detcore/api/factor.hpp"
#include "replay/log/run_setup.hpp"

namespace reprise {

void print_repeat_flags(const RunOptions& options, const RunResult& result) {
    if (options.is_epoch_explicit || result.event_count == 0 ||
        result.exit_reason == ExitReason::interrupted || result.exit_reason == ExitReason::not_found ||
        result.exit_reason == ExitReason::not_runnable || get_exit_status(result) == 0)
        return;
    std::string flags = "--epoch " + format_epoch(make_run_setup(options));
    if (options.chaos.clock && options.chaos.max_clock_shift)
        flags += fmt::format(" --max-clock-shift {:.9f}",
                             static_cast<double>(*options.chaos.max_clock_shift) / second);
    std::vector<std::string_view> unrepeatable_inputs;
    if (options.timing == Timing::real) {
        flags += " --timing real";
        unrepeatable_inputs.emplace_back("event times");
    }
    if (options.entropy_key) unrepeatable_inputs.emplace_back("random bytes");
    std::string message = "to repeat this run, add: " + flags;
    if (!unrepeatable_inputs.empty())
        message += fmt::format("\nits {} will differ; use `reprise record` to save them",
                               fmt::join(unrepeatable_inputs, " and "));
    print_message(message);
}

void wait_for_file_times(const RunOptions& options, const RunResult& result) {
    using namespace std::chrono;
    if (options.is_epoch_explicit || result.max_observed_file_time == VirtualTime::start) return;
    // The kernel stamps files from a coarse clock, which lags by up to one tick.
    constexpr milliseconds max_kernel_tick{10};
    const Epoch file_time{nanoseconds(value(result.max_observed_file_time + get_clock_start(options)))};
    const nanoseconds lead = file_time - system_clock::now();
    // A run that was cut off may have skipped more time than it would ever have been given natively.
    const bool is_cut_off = result.exit_reason != ExitReason::finished;
    if (lead > seconds(2)) {
        print_message(fmt::format("the command skipped sleeps and read a file time {} s in the future; {}",
                                  ceil<seconds>(lead).count(),
                                  is_cut_off ? "a build tool that stored it may miss edits until then"
                                             : "waiting until then, which an explicit --epoch avoids"));
        if (is_cut_off) return;
    }
    std::this_thread::sleep_until(file_time + max_kernel_tick);
}

}  // namespace reprise
