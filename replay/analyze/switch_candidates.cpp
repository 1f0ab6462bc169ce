#include "replay/analyze/switch_candidates.hpp"

#include <algorithm>
#include <ranges>

#include "detcore/api/prng.hpp"
#include "detcore/chaos/operation_signature.hpp"

namespace reprise {
namespace {

struct Operation {
    Switch delay;           // which delays it
    uint64_t after_event;   // by the run's count
    uint64_t signature;     // equal for the same code in any thread
    uint64_t actor = 0;     // as in TracedAccess
    uint64_t resource = 0;  // a hash of the address or path
    GuestAddress held_mutex = GuestAddress::null;
    bool writes = false;

    GuestId get_thread() const { return delay.at.thread; }
};
using Operations = std::vector<Operation>;
using SwitchList = std::vector<Switch>;

bool are_conflicting(const Operation& left, const Operation& right) {
    return left.actor != right.actor && (left.writes || right.writes) &&
           (left.held_mutex == GuestAddress::null || left.held_mutex != right.held_mutex);
}

// Keeps two threads' operations for each signature, so that 100 threads with the same code crowd out no
// other.
void remember_operation(Operations& remembered, const Operation& operation) {
    constexpr size_t max_remembered = 16;
    const auto is_same_code = [&](const Operation& other) { return other.signature == operation.signature; };
    std::erase_if(remembered, [&](const Operation& other) {
        return is_same_code(other) && other.actor == operation.actor;
    });
    if (std::ranges::count_if(remembered, is_same_code) == 2)
        remembered.erase(std::ranges::find_if(remembered, is_same_code));
    if (remembered.size() == max_remembered) remembered.erase(remembered.begin());
    remembered.push_back(operation);
}

// The operations that conflict with an earlier one in `operations`. If many threads share the resource, the
// switch names a conflicting one with other code to run next.
Operations select_conflicting(std::ranges::input_range auto&& operations) {
    std::unordered_map<uint64_t, Operations> remembered_by_resource;
    Operations selected;
    for (const Operation& operation : operations) {
        Operations& remembered = remembered_by_resource[operation.resource];
        std::set<GuestId> rivals;
        GuestId other_code_rival = GuestId::none;
        for (const Operation& other : remembered) {
            if (!are_conflicting(operation, other)) continue;
            rivals.insert(other.get_thread());
            if (other.signature != operation.signature) other_code_rival = other.get_thread();
        }
        if (!rivals.empty())
            selected.emplace_back(operation).delay.next =
                rivals.size() > 2 ? other_code_rival : GuestId::none;
        remember_operation(remembered, operation);
    }
    return selected;
}

// Those that conflict with a later one. Delaying any other would leave the order of all conflicts as it is.
Operations select_overtakable(const Operations& operations) {
    Operations selected = select_conflicting(operations | std::views::reverse);
    std::ranges::reverse(selected);
    return selected;
}

Operations list_memory_operations(const std::vector<TracedAccess>& accesses) {
    Operations operations;
    for (const TracedAccess& access : accesses)
        operations.push_back({{.at = access.at, .splits_update = access.is_unlocked_update},
                              access.after_event,
                              access.signature,
                              access.actor,
                              hash_words(access.address_space, value(access.address)),
                              access.held_mutex,
                              access.writes});
    return operations;
}

// An interpreter releases its global lock only for the call itself, so the point after a call matters as well
// as the one before it.
void add_call(Operations& operations, const EventCollector::Match& event) {
    const uint64_t resource = hash_text(0, event.owned_path);
    for (const uint64_t number : {event.number - 1, event.number})
        operations.push_back({{{event.thread, number}},
                              event.index,
                              hash_words(event.call, resource, event.number - number),
                              static_cast<uint64_t>(value(event.thread)),
                              resource,
                              GuestAddress::null,
                              changes_file(event)});
}

bool is_file_call(const EventCollector::Match& event) {
    return event.owned_path.starts_with('/') && !event.kernel_object;
}

Operations list_file_calls(const EventCollector& trace) {
    Operations operations;
    for (const EventCollector::Match& event : trace.get_matches())
        if (is_file_call(event) && event.use != PathUse::query_metadata) add_call(operations, event);
    return operations;
}

// Thread starts, sleeps, signals, futexes, pipes and sockets, whose other side an event does not name.
Operations list_other_calls(const EventCollector& trace) {
    Operations operations;
    for (const auto& [event_count, start] : trace.get_thread_starts() | std::views::drop(1))
        operations.push_back({{{start.thread, 0}}, event_count, hash_text(0, "thread start")});
    Operations futex_calls;  // last, since most belong to a runtime's own locks
    for (const EventCollector::Match& event : trace.get_matches()) {
        const bool is_last = event.call == SYS_exit || event.call == SYS_exit_group;
        if (event.call < call_image && !is_last && event.call != SYS_close && event.call != SYS_madvise &&
            !event.owned_path.starts_with('/') && !is_low_interest_syscall(event.call))
            add_call(event.call == SYS_futex ? futex_calls : operations, event);
    }
    operations.append_range(futex_calls);
    return operations;
}

struct EventRange {
    uint64_t first;
    uint64_t last;
};

// From the start of a thread other than the first one until its last event.
std::vector<EventRange> find_concurrent_ranges(const EventCollector& trace) {
    std::map<GuestId, uint64_t> last_events;
    for (const Event& event : trace.get_matches()) last_events[event.thread] = event.index;
    std::vector<EventRange> ranges;
    for (const auto& [event_count, start] : trace.get_thread_starts()) {
        if (start.thread == trace.get_thread_starts().front().second.thread) continue;
        if (ranges.empty() || ranges.back().last < event_count) ranges.push_back({event_count, event_count});
        ranges.back().last = std::max(ranges.back().last, last_events[start.thread]);
    }
    return ranges;
}

// The first occurrence of each signature, then the last ones, which a loop's exit often depends on.
SwitchList list_distinct_switches(const Operations& operations, bool is_memory) {
    std::multimap<size_t, Switch> firsts;  // by rank
    std::map<uint64_t, Switch> lasts;
    std::map<uint64_t, size_t> counts_by_actor;
    for (const Operation& operation : operations) {
        const auto [count, is_actors_first] = counts_by_actor.try_emplace(operation.actor);
        if (!lasts.insert_or_assign(operation.signature, operation.delay).second) continue;
        // Actors take turns, so that one's set-up crowds out no other. Delaying an actor's first access to
        // shared memory only swaps whole actors.
        firsts.emplace(!is_memory ? 0 : is_actors_first ? SIZE_MAX : count->second++, operation.delay);
    }
    auto switches = firsts | std::views::values | std::ranges::to<SwitchList>();
    switches.append_range(lasts | std::views::values);
    return switches;
}

// A thread's first read of each address that it writes only much later, those that it updates most often
// first. An interpreter updates its own data, such as reference counts and free lists, within a few
// instructions, and a script's variables over many.
SwitchList list_slow_updates(const Operations& operations) {
    constexpr size_t min_distance = 16;
    struct History {
        size_t first_access;
        std::optional<size_t> first_read_since_write;
        size_t slow_update_count = 0;
        bool has_quick_write = false;
    };
    std::map<std::pair<GuestId, uint64_t>, History> histories;
    for (size_t index = 0; index < operations.size(); index++) {
        const Operation& operation = operations[index];
        History& history =
            histories.try_emplace({operation.get_thread(), operation.resource}, index).first->second;
        const size_t first_read = history.first_read_since_write.value_or(index);
        history.first_read_since_write = operation.writes ? std::nullopt : std::optional(first_read);
        if (!operation.writes) continue;
        if (index - first_read >= min_distance) {
            history.slow_update_count++;
        } else {
            history.has_quick_write = true;
        }
    }
    std::set<std::pair<size_t, size_t>, std::greater<>> ranked;  // by count, then by index
    for (const History& history : histories | std::views::values)
        if (history.slow_update_count > 0 && !history.has_quick_write)
            ranked.emplace(history.slow_update_count, history.first_access);
    SwitchList switches;
    for (const auto& [count, index] : ranked) switches.push_back(operations[index].delay);
    return switches;
}

// Takes from each list in turn, `weights[i]` switches at a time, and omits duplicates.
SwitchList interleave(const std::array<SwitchList, 3>& lists, const std::array<size_t, 3>& weights) {
    constexpr size_t round_count = 16;
    SwitchList switches;
    std::array<size_t, 3> taken{};
    for (size_t round = 0; round < round_count; round++)
        for (auto [list, weight, next] : std::views::zip(lists, weights, taken))
            for (const size_t goal = switches.size() + weight; switches.size() < goal && next < list.size();
                 next++)
                if (!std::ranges::contains(switches, list[next].at, &Switch::at))
                    switches.push_back(list[next]);
    return switches;
}

// Pairs of the first few switches of each list, in different threads.
std::vector<std::array<Switch, 2>> list_pairs(const SwitchList& delayed, const SwitchList& overtaking) {
    constexpr size_t max_count = 5;
    std::vector<std::array<Switch, 2>> pairs;
    for (const auto& [first, second] : std::views::cartesian_product(
             delayed | std::views::take(max_count), overtaking | std::views::take(max_count)))
        if (const std::array pair{first, second};
            first.at.thread != second.at.thread && !std::ranges::contains(pairs, pair))
            pairs.push_back(pair);
    return pairs;
}

Operations select_in_range(const Operations& operations, EventRange range) {
    return operations | std::views::filter([range](const Operation& operation) {
               return operation.after_event >= range.first && operation.after_event <= range.last;
           }) |
           std::ranges::to<Operations>();
}

SwitchList to_switches(const Operations& operations) {
    return operations | std::views::transform(&Operation::delay) | std::ranges::to<SwitchList>();
}

}  // namespace

SwitchCandidates::SwitchCandidates(TrialRunner& trials) {
    RunOptions options = trials.make_options({});
    max_delay_ = options.chaos.max_delay;
    options.chaos.traces_accesses = true;
    EventCollector trace(is_any_event);
    const Trial trial = trials.run(std::move(options), &trace);
    Operations shared_operations = list_memory_operations(trial.result.accesses);
    const Operations file_calls = list_file_calls(trace);
    const std::array kinds{select_overtakable(file_calls), select_overtakable(shared_operations),
                           list_other_calls(trace)};
    shared_operations.append_range(file_calls);
    const Operations overtaking = select_conflicting(shared_operations);

    const std::vector<EventRange> ranges = find_concurrent_ranges(trace);
    for (size_t index = 0; index < ranges.size(); index++) {
        // Goroutines go on sharing memory while all threads but one are idle.
        const EventRange memory_range{ranges[index].first,
                                      index + 1 < ranges.size() ? ranges[index + 1].first - 1 : UINT64_MAX};
        const Operations overtaking_in_range = select_in_range(overtaking, memory_range);
        Phase phase{.overtaking_switches = to_switches(overtaking_in_range)};
        std::array<SwitchList, 3> distinct;
        for (size_t kind = 0; kind < kinds.size(); kind++) {
            const Operations operations =
                select_in_range(kinds.at(kind), kind == 1 ? memory_range : ranges[index]);
            distinct.at(kind) = list_distinct_switches(operations, kind == 1);
            if (!operations.empty()) phase.samples.push_back(to_switches(operations));
        }
        // An interpreter's own conflicts, such as on reference counts, are many and harmless.
        constexpr size_t max_native_switches = 128;
        const bool is_interpreted = distinct[1].size() > max_native_switches;
        if (is_interpreted) distinct[1] = list_slow_updates(select_in_range(kinds[1], memory_range));
        phase.distinct_switches = interleave(
            distinct, is_interpreted ? std::array<size_t, 3>{2, 1, 2} : std::array<size_t, 3>{2, 4, 1});
        if (!is_interpreted)
            phase.distinct_pairs = list_pairs(distinct[1], list_distinct_switches(overtaking_in_range, true));
        if (!phase.samples.empty()) phases_.push_back(std::move(phase));
    }
}

std::vector<Switch> SwitchCandidates::choose_switches(uint64_t index) const {
    Prng prng("switch candidates", index);
    const auto pick = [&prng](const auto& list) -> const auto& { return list[prng.next_below(list.size())]; };
    // The phases share one budget of delay.
    constexpr int64_t max_shares = 4;
    const int64_t delay = max_delay_ / std::min(std::ssize(phases_), max_shares) / microsecond * microsecond;
    SwitchList switches;
    const auto add = [&](const Switch& change) {
        if (!std::ranges::contains(switches, change.at, &Switch::at))
            switches.emplace_back(change).delay = delay;
    };
    for (const Phase& phase : phases_) {
        if (index < phase.distinct_switches.size()) {
            add(phase.distinct_switches[index]);
            continue;
        }
        // The first thread resumes once the second is delayed too.
        if (const uint64_t pair_index = index - phase.distinct_switches.size();
            pair_index < phase.distinct_pairs.size()) {
            std::ranges::for_each(phase.distinct_pairs[pair_index], add);
            continue;
        }
        add(pick(pick(phase.samples)));
        if (!phase.overtaking_switches.empty() && !prng.one_in(4)) add(pick(phase.overtaking_switches));
        if (prng.one_in(3)) add(pick(pick(phase.samples)));
    }
    return switches;
}

}  // namespace reprise
