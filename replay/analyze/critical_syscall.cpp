#include "replay/analyze/critical_syscall.hpp"

#include <sys/syscall.h>

#include <ranges>

#include "base/paths.hpp"
#include "replay/analyze/shrink.hpp"

namespace reprise {
namespace {

using Matches = std::vector<EventCollector::Match>;

bool is_write_call(const Event& event) {
    constexpr auto calls =
        std::to_array<uint16_t>({SYS_write, SYS_writev, SYS_pwrite64, SYS_pwritev, SYS_sendto, SYS_sendmsg});
    return event.result > 0 && std::ranges::contains(calls, event.call);
}

bool is_read_call(const Event& event) {
    constexpr auto calls = std::to_array<uint16_t>({SYS_read, SYS_readv, SYS_recvfrom, SYS_recvmsg});
    return event.result > 0 && std::ranges::contains(calls, event.call);
}

bool queries_cpu_count(const Event& event) {
    return event.call == SYS_sched_getaffinity ||
           ((event.use == PathUse::open || event.use == PathUse::read || event.use == PathUse::list) &&
            (event.path.starts_with("/sys/devices/system/cpu") || event.path == "/proc/cpuinfo" ||
             event.path == "/proc/stat"));
}

// An exec supplies AT_RANDOM bytes and lays out the address space.
bool depends_on(Factor factor, const Event& event) {
    constexpr auto entropy_calls =
        std::to_array<uint16_t>({SYS_getrandom, call_random, SYS_bind, SYS_listen, SYS_connect});
    switch (factor) {
        case Factor::directory_order: return event.use == PathUse::list && event.result > 0;
        case Factor::addresses: return is_exec(event) && event.result == 0;
        case Factor::io_chunking:
            return (is_read_call(event) || is_write_call(event)) && event.source != Source::host_file;
        case Factor::cpu_count: return queries_cpu_count(event);
        case Factor::file_time_granularity: return changes_file(event);
        default:
            return std::ranges::contains(entropy_calls, event.call) ||
                   (is_exec(event) && event.result == 0) ||
                   (event.use == PathUse::read && event.kernel_object && event.path.contains("random"));
    }
}

bool reads_realtime_clock(const Event& event) {
    const uint64_t clock = event.args[0];
    return event.call == SYS_time || event.call == SYS_gettimeofday ||
           (event.call == SYS_clock_gettime &&
            (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE || clock == CLOCK_TAI));
}

// Returns the index of the write in `failing`. With `root`, only writes below it count.
std::optional<uint64_t> compare_writes(const Matches& failing, const Matches& passing,
                                       std::string_view root) {
    const auto select_writes = std::views::filter([root](const EventCollector::Match& event) {
        return is_write_call(event) && (root.empty() || is_within(event.owned_path, root));
    });
    auto writes = failing | select_writes;
    const auto different =
        std::ranges::mismatch(writes, passing | select_writes, {}, &Event::digest, &Event::digest);
    return different.in1 != writes.end() ? std::optional(different.in1->index) : std::nullopt;
}

std::vector<CriticalEvent> capture_first_different_write(TrialRunner& trials, const RunOptions& failing,
                                                         const RunOptions& passing) {
    const Matches failing_writes = EventCollector::collect(trials, failing, is_write_call);
    const Matches passing_writes = EventCollector::collect(trials, passing, is_write_call);
    // An artifact that is renamed into place is written under another name.
    std::optional<uint64_t> write =
        compare_writes(failing_writes, passing_writes, trials.get_target().output_path.value_or(""));
    if (!write) write = compare_writes(failing_writes, passing_writes, "");
    if (!write) return {};
    std::vector<CriticalEvent> events = EventCollector::capture_stacks(trials, failing, {*write});
    for (CriticalEvent& event : events) event.role = CriticalEvent::Role::first_different_write;
    return events;
}

// Of the last few `calls`, the last that has a frame in the user's script or source code, or else the last.
std::vector<CriticalEvent> capture_last_user_call(TrialRunner& trials, const RunOptions& options,
                                                  const Matches& calls) {
    constexpr ptrdiff_t max_captured = 32;
    const auto indexes =
        calls | std::views::reverse | std::views::take(max_captured) | std::views::transform(&Event::index);
    const std::vector<CriticalEvent> events =
        EventCollector::capture_stacks(trials, options, std::ranges::to<std::set<uint64_t>>(indexes));
    if (events.empty()) return {};
    const auto last = std::ranges::find_last_if(events, &CriticalEvent::find_user_line);
    return {last.empty() ? events.back() : last.front()};
}

std::vector<CriticalEvent> find_rollover(TrialRunner& trials, Variation failing, const Matches& readings) {
    const RunOptions options = trials.make_options(failing);
    // An event's time is that of its end.
    const int64_t start = get_clock_start(options) - microsecond;
    for (const int64_t unit : {86'400 * second, 3600 * second, 60 * second, second}) {
        const auto count_units = [&](const Event& reading) { return value(reading.time + start) / unit; };
        const auto before = std::ranges::adjacent_find(readings, std::ranges::not_equal_to{}, count_units);
        if (before == readings.end()) continue;
        // The date is the cause if a run on either side of the boundary fails too.
        const int64_t boundary = count_units(before[1]) * unit;
        const int64_t duration = value(readings.back().time) + millisecond;
        for (const int64_t other_start : {boundary + millisecond, boundary - duration}) {
            failing.epoch = Epoch(std::chrono::nanoseconds(other_start));
            if (duration < unit && *failing.epoch >= trials.make_options({}).epoch &&
                trials.run(failing).fails)
                return {};
        }
        std::vector<CriticalEvent> events =
            EventCollector::capture_stacks(trials, options, {before[0].index, before[1].index});
        if (events.size() != 2) return {};
        events[0].role = CriticalEvent::Role::before_rollover;
        events[1].role = CriticalEvent::Role::after_rollover;
        return events;
    }
    return {};
}

}  // namespace

std::vector<CriticalEvent> find_varied_syscall(TrialRunner& trials, const Variation& flipping,
                                               Factor factor) {
    const RunOptions options = trials.make_options(flipping);
    const Matches calls = EventCollector::collect(trials, options, std::bind_front(depends_on, factor));
    if (calls.empty()) return {};
    const uint64_t too_few = bisect(0, calls.size(), [&](uint64_t count) {
        RunOptions partial_options = options;
        partial_options.chaos.first_unvaried_event = calls[count - 1].index + 1;
        if (factor == Factor::cpu_count)
            partial_options.chaos.unvaried_cpu_count = trials.make_options({}).cpus.count;
        return !trials.flips_outcome(trials.run(std::move(partial_options)));
    });
    return EventCollector::capture_stacks(trials, options, {calls[too_few].index});
}

std::vector<CriticalEvent> find_clock_readings(TrialRunner& trials, const Variation& failing,
                                               const Variation& passing) {
    const RunOptions options = trials.make_options(failing);
    const Matches events = EventCollector::collect(trials, options, [](const Event& event) {
        return reads_realtime_clock(event) || is_write_call(event);
    });
    Matches readings = events | std::views::filter(reads_realtime_clock) | std::ranges::to<std::vector>();
    if (readings.empty()) return {};
    if (std::vector<CriticalEvent> rollover = find_rollover(trials, failing, readings); !rollover.empty())
        return rollover;

    // A test runner prints times of its own, so its output shows nothing.
    if (!trials.get_target().junit_pattern) {
        const std::optional<uint64_t> write = compare_writes(
            events, EventCollector::collect(trials, trials.make_options(passing), is_write_call), "");
        if (write && readings.front().index < *write)
            std::erase_if(readings, [&](const Event& reading) { return reading.index > *write; });
    }
    return capture_last_user_call(trials, options, readings);
}

std::vector<CriticalEvent> find_first_different_write(TrialRunner& trials, const Variation& failing,
                                                      const Variation& passing) {
    RunOptions failing_options = trials.make_options(failing);
    RunOptions passing_options = trials.make_options(passing);
    std::vector<CriticalEvent> writes =
        capture_first_different_write(trials, failing_options, passing_options);
    if (writes.empty() || writes.front().find_user_line() != nullptr || trials.get_target().output_path)
        return writes;

    // Output to a pipe is buffered, often until the exit. On a terminal, the line that prints it writes it.
    failing_options.output_is_terminal = passing_options.output_is_terminal = true;
    std::vector<CriticalEvent> lines =
        capture_first_different_write(trials, failing_options, passing_options);
    const bool is_better = std::ranges::any_of(lines, &CriticalEvent::find_user_line) &&
                           trials.run(failing_options).fails && !trials.run(passing_options).fails;
    return is_better ? lines : writes;
}

}  // namespace reprise
