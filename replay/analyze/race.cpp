#include "replay/analyze/race.hpp"

#include <ranges>

#include "replay/analyze/overtaking_event.hpp"
#include "replay/analyze/reordered_calls.hpp"
#include "replay/analyze/requester_stack.hpp"
#include "replay/analyze/shrink.hpp"
#include "replay/analyze/switch_mover.hpp"

namespace reprise {
namespace {

using Switches = std::vector<Switch>;

class RaceFinder {
public:
    RaceFinder(TrialRunner& trials, const Variation& flipping) : trials_(trials), race_{flipping} {}

    Race find() && {
        if (!replace_seed_by_switches()) return std::move(race_);
        minimize_switches();
        try_single_switch();
        simplify_switches();
        find_delayed_event();
        if (get_switches().size() > 1 && try_delay_alone(list_last_overtaking_points())) {
            race_.events.clear();
            simplify_switches();
            find_delayed_event();
        }
        race_.switches = run_with_switch_stacks(trials_, race_.flipping).result.switches;
        const auto delayed = std::ranges::find(race_.switches, get_switches().back(), &AppliedSwitch::change);
        if (delayed == race_.switches.end()) return std::move(race_);
        const Overtaking overtaking = find_overtaking(trials_, race_.flipping, *delayed, may_race_in_memory_);
        add_event(overtaking.event, CriticalEvent::Role::runs_first);
        if (!overtaking.follows_interpreter_switch) measure_delay();
        if (may_race_in_memory_)
            for (CriticalEvent& event : race_.events)
                use_requester_stack(trials_, trials_.make_options(race_.flipping), event);
        return std::move(race_);
    }

private:
    Switches& get_switches() { return race_.flipping.switches; }
    bool flips_outcome(const Switches& switches) {
        Variation variation = race_.flipping;
        variation.switches = switches;
        return trials_.flips_outcome(variation);
    }

    bool replace_seed_by_switches() {
        Variation planned = race_.flipping;
        planned.switches.clear();
        planned.seeds.erase(Factor::schedule);
        const RunResult result = trials_.run(race_.flipping).result;
        may_race_in_memory_ = result.thread_count > result.process_count;
        for (const AppliedSwitch& made : result.switches) planned.switches.push_back(made.change);
        race_.initial_switch_count = planned.switches.size();
        if (planned.switches.empty() || !trials_.flips_outcome(planned)) return false;
        race_.flipping = std::move(planned);
        return true;
    }

    void minimize_switches() {
        constexpr size_t max_tries = 300;
        shrink(get_switches(), max_tries, [&](const Switches& fewer) { return flips_outcome(fewer); });
    }

    // Several switches often reduce to one: they only delay one thread, move it out of a lock, or swap two
    // identical threads.
    void try_single_switch() {
        constexpr size_t max_tried = 5;
        if (get_switches().size() == 1 || get_switches().size() > max_tried) return;
        std::set<SwitchPoint> points;
        for (const Switch& change : get_switches()) {
            const auto [thread, event, locks, steps] = change.at;
            points.insert({{thread, event, locks, steps + 1}, {thread, event, locks + 1}});
            for (const Switch& other : get_switches()) points.insert({other.at.thread, event, locks, steps});
        }
        try_delay_alone(points);
    }

    // The delayed thread may only hold a lock, on which another blocks in the middle of the race.
    std::set<SwitchPoint> list_last_overtaking_points() {
        constexpr size_t max_threads = 8;
        const Trial trial = run_with_switch_stacks(trials_, race_.flipping);
        const AppliedSwitch* last = find_switch_at(trial, get_switches().back().at);
        std::set<SwitchPoint> points;
        if (last == nullptr) return points;
        for (const SwitchPoint& point : last->overtakers | std::views::reverse)
            if (points.size() < max_threads &&
                !std::ranges::contains(points, point.thread, &SwitchPoint::thread))
                points.insert(point);
        return points;
    }

    bool try_delay_alone(const std::set<SwitchPoint>& points) {
        const int64_t max_delay = trials_.make_options({}).chaos.max_delay / microsecond * microsecond;
        const auto alone = std::ranges::find_if(
            points, [&](const SwitchPoint& point) { return flips_outcome({{point, 0, max_delay}}); });
        if (alone != points.end()) get_switches() = {{*alone, 0, max_delay}};
        return alone != points.end();
    }

    void simplify_switches() {
        constexpr size_t max_simplified = 16;
        for (size_t i = 0; i < std::min(get_switches().size(), max_simplified); i++) {
            const Switch change = get_switches()[i];
            std::set<std::string> tried;
            for (const Switch& simpler : {Switch{change.at}, Switch{change.at, 0, change.delay},
                                          Switch{.at = change.at, .splits_update = change.splits_update}}) {
                if (simpler == change) break;
                if (!tried.insert(to_text(simpler)).second) continue;
                get_switches()[i] = simpler;
                if (flips_outcome(get_switches())) break;
                get_switches()[i] = change;
            }
        }
    }

    // Moves the last switch as late as possible. Its thread's next operation is one side of the race.
    void find_delayed_event() {
        Variation others = race_.flipping;
        others.switches.pop_back();
        SwitchMover mover(trials_, others, get_switches().back(), true);
        if (!may_race_in_memory_) mover.try_move_to_start();
        may_race_in_memory_ |= mover.get_point() != mover.get_point().get_interval_start();
        mover.advance_by_events();
        const bool is_in_code = may_race_in_memory_ && mover.advance_by_instructions();
        if (!is_in_code) mover.try_move_to_start();
        race_.flipping = mover.get_variation();
        std::optional<CriticalEvent> event;
        if (!is_in_code) event = find_next_syscall(trials_, race_.flipping, mover.get_point());
        // With the switch in place, the thread may never reach that syscall.
        if (!is_in_code && !event) event = find_next_syscall(trials_, others, mover.get_point());
        add_event(event ? event : mover.find_code_location(), CriticalEvent::Role::delayed);
    }

    void prefer_reordered_calls(const RunOptions& options, const std::vector<EventCollector::Match>& events,
                                const AppliedSwitch& last) {
        CriticalEvent& delayed = race_.events.front();
        CriticalEvent& first = race_.events.back();
        const bool is_native_access =
            first.call.empty() && first.find_user_line() != nullptr && !has_script_frame(first.stack);
        if (is_native_access || (!first.resource.empty() && first.resource == delayed.resource)) return;
        const std::optional<ReorderedCalls> calls = find_reordered_calls(trials_, options, events, last);
        if (!calls) return;
        for (CriticalEvent& call : EventCollector::capture_stacks(
                 trials_, options, {calls->overtaking, calls->delayed.value_or(calls->overtaking)})) {
            CriticalEvent& replaced = call.index == calls->overtaking ? first : delayed;
            call.role = replaced.role;
            replaced = std::move(call);
        }
    }

    void measure_delay() {
        if (race_.switches.empty() || race_.switches.back().change.delay == 0 || race_.events.size() != 2)
            return;
        const AppliedSwitch& last = race_.switches.back();
        const RunOptions options = trials_.make_options(race_.flipping);
        const auto events = EventCollector::collect(trials_, options, is_any_event);
        const auto get_time = [&events](uint64_t index) {
            return index - 1 < events.size() ? events[index - 1].time : VirtualTime::start;
        };
        prefer_reordered_calls(options, events, last);
        const VirtualTime begin = get_time(last.after_event);
        const VirtualTime end = get_time(race_.events.back().index);
        race_.delay = std::max<int64_t>(end - begin, 0);
        race_.timeout = find_expired_timeout(trials_, options, events, last.change.at.thread, begin, end);
    }

    void add_event(const std::optional<CriticalEvent>& event, CriticalEvent::Role role) {
        if (event) race_.events.emplace_back(*event).role = role;
    }

    TrialRunner& trials_;
    Race race_;
    bool may_race_in_memory_ = false;  // if false, only syscalls matter and single-stepping is skipped
};

}  // namespace

Race find_race(TrialRunner& trials, const Variation& flipping) { return RaceFinder(trials, flipping).find(); }

}  // namespace reprise
