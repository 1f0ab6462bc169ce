#include "replay/analyze/baseline_profile.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/paths.hpp"
#include "detcore/api/prng.hpp"

namespace reprise {
namespace {

constexpr int64_t tick = 4 * millisecond;

// Time between two samples in different intervals was spread over many, so one is charged at most a tick.
std::vector<Computation> to_computations(const std::vector<CpuSample>& samples) {
    std::vector<Computation> computations;
    std::map<GuestId, std::chrono::nanoseconds> cpu_times;
    for (const auto& [thread, event, process, cpu_time] : samples) {
        const int64_t duration =
            std::max<int64_t>((cpu_time - std::exchange(cpu_times[process], cpu_time)).count(), 0);
        if (!computations.empty() && computations.back().thread == thread &&
            computations.back().event == event) {
            computations.back().duration += duration;
        } else {
            computations.push_back({thread, event, std::min(duration, tick)});
        }
    }
    return computations;
}

// Leaves out UTC, so that most analyses never load the host's database, and names that it lacks.
std::vector<const std::chrono::time_zone*> find_time_zones(const std::set<std::string>& names) {
    std::vector<const std::chrono::time_zone*> zones;
    for (const std::string& name : names) {
        if (name == "UTC" || name == "Etc/UTC") continue;
        try {
            zones.push_back(name.empty() ? std::chrono::current_zone() : std::chrono::locate_zone(name));
        } catch (const std::runtime_error&) {
            continue;
        }
    }
    return zones;
}

// Those within a year of `after`.
std::vector<Epoch> find_offset_changes(const std::chrono::time_zone& zone, Epoch after) {
    using namespace std::chrono;
    std::vector<Epoch> changes;
    for (sys_seconds end = zone.get_info(after).end; end < floor<seconds>(after) + years(1);
         end = zone.get_info(end).end)
        changes.emplace_back(end);
    return changes;
}

}  // namespace

void BaselineProfiler::on_event(const Event& event) {
    profile_.reads_standard_input |= event.source == Source::standard_input;
    if (changes_file(event) && !event.kernel_object && !is_within(event.path, guest_tmpdir))
        for (const std::string_view path : {event.path, event.path2})
            if (path.starts_with('/')) profile_.changed_paths.emplace(path);
    if (event.use != PathUse::open || event.result < 0) return;
    constexpr std::string_view zone_directory = "/zoneinfo/";
    if (const size_t index = event.path.find(zone_directory); index != std::string_view::npos)
        profile_.time_zones.emplace(event.path.substr(index + zone_directory.size()));
    if (event.path == "/etc/localtime") profile_.time_zones.emplace();
}

BaselineProfile BaselineProfiler::finish(const RunResult& result) && {
    profile_.computations = to_computations(result.cpu_samples);
    profile_.elapsed = value(result.elapsed);
    profile_.thread_count = result.thread_count;
    return std::move(profile_);
}

std::optional<Epoch> choose_calendar_start(const RunOptions& options, const BaselineProfile& profile,
                                           uint64_t seed) {
    using namespace std::chrono;
    // Months ahead, the certificates of real servers would have expired.
    if (options.has_external_access() || options.epoch > Epoch::max() - years(10)) return std::nullopt;
    Prng prng("calendar", seed);
    // The start only moves forward, so that no host file has an mtime in the future.
    const nanoseconds duration{std::clamp(profile.elapsed, millisecond, 3600 * second)};
    const Epoch earliest = options.epoch + duration;
    year next_year = year_month_day(floor<days>(earliest)).year() + years(1);
    const sys_days year_end{next_year / January / 1};
    while (!next_year.is_leap()) ++next_year;
    const sys_days leap_day{next_year / February / 29};

    // Runtimes with their own tables, such as Node.js and Java, open no zone file.
    std::set<std::string> zone_names = profile.time_zones;
    if (options.session.environment)
        if (const auto name = find_variable(*options.session.environment, "TZ")) zone_names.emplace(*name);
    const std::vector<const time_zone*> zones = find_time_zones(zone_names);
    const time_zone* zone = zones.empty() ? nullptr : zones[prng.next_below(zones.size())];
    const std::vector<Epoch> changes =
        zone != nullptr ? find_offset_changes(*zone, earliest) : std::vector<Epoch>();
    const Epoch local_year_end = year_end - (zone != nullptr ? zone->get_info(year_end).offset : seconds(0));

    // Multiples of the golden ratio spread evenly, so a few seeds put the boundary in every part of the run.
    constexpr uint64_t golden_ratio = 0x9e37'79b9'7f4a'7c15;
    const auto lead =
        duration_cast<nanoseconds>(duration * std::ldexp(static_cast<double>(seed * golden_ratio), -64));
    const nanoseconds offset{prng.next_log_uniform(600 * second, nanoseconds(days(4)).count())};
    std::optional<Epoch> start;
    if (const uint64_t kind = prng.next_below(8); kind < 4) {
        // A year's end is also that of a month, a day, an hour and a second.
        start = (kind == 0 ? Epoch(year_end) : local_year_end) - lead;
    } else if (kind == 4) {
        start = prng.choose(std::array{year_end - days(1), year_end, leap_day}) + offset % days(1);
    } else if (kind < 7 && !changes.empty()) {
        start = changes[prng.next_below(changes.size())] +
                prng.choose(std::array{offset, offset, -offset, -lead});
    }
    const nanoseconds max_shift{options.chaos.max_clock_shift.value_or(INT64_MAX)};
    return start && *start >= options.epoch && *start - options.epoch < max_shift ? start : std::nullopt;
}

double choose_slowdown(uint64_t seed, double max_slowdown) {
    // Most timeouts that break at all break at the extreme, so the first seeds try that.
    constexpr uint64_t extreme_seed_count = 16;
    constexpr std::array exponents{1.0, 0.5, -1.0, 1.0, 0.25, -0.5, 0.75};
    return std::pow(max_slowdown, seed < extreme_seed_count ? 1 : exponents.at(seed % exponents.size()));
}

std::vector<Computation> draw_computations(const BaselineProfile& profile, uint64_t seed) {
    // The reproducing command lists every part.
    constexpr int64_t max_total_parts = 256;
    const int64_t part_count =
        std::clamp<int64_t>(max_total_parts / (std::ssize(profile.computations) + 1), 1, 16);
    Prng prng("computations", seed);
    std::vector<Computation> computations;
    std::map<GuestId, uint64_t> previous_events;
    for (const Computation& sample : profile.computations) {
        const uint64_t previous = std::exchange(previous_events[sample.thread], sample.event);
        if (sample.duration > tick || sample.event <= previous) {
            computations.push_back(sample);
            continue;
        }
        std::map<uint64_t, int64_t> durations;  // by event
        for (int64_t part = 0; part < part_count; part++)
            durations[sample.event - prng.next_below(sample.event - previous)] +=
                sample.duration / part_count;
        for (const auto& [event, duration] : durations)
            computations.push_back({sample.thread, event, duration});
    }
    return computations;
}

std::vector<Computation> scale_computations(std::vector<Computation> computations, double slowdown) {
    // Whole microseconds, as --compute has them.
    for (Computation& each : computations)
        each.duration =
            std::llround(static_cast<double>(each.duration) * slowdown / microsecond) * microsecond;
    return computations;
}

int64_t sum_durations(const std::vector<Computation>& computations) {
    return std::ranges::fold_left(computations, int64_t{0},
                                  [](int64_t sum, const Computation& each) { return sum + each.duration; });
}

}  // namespace reprise
