#include "replay/analyze/switch_mover.hpp"

#include <fmt/format.h>
#include <sys/wait.h>

#include "replay/analyze/shrink.hpp"

namespace reprise {

// An interpreter thread cannot be overtaken while it holds the global lock, so tolerate gaps.
void SwitchMover::advance_by_events() {
    constexpr int gaps = 2;
    const auto later = [from = get_point()](uint64_t events) {
        return SwitchPoint{from.thread, from.event + events};
    };
    if (const uint64_t events =
            exponential_search(UINT32_MAX, gaps, [&](uint64_t n) { return keeps_outcome(later(n)); }))
        moved_.at = later(events);
}

bool SwitchMover::advance_by_instructions() {
    constexpr uint64_t max_locks = 4096;
    constexpr uint64_t max_steps = 8192;
    uint64_t locks = exponential_search(max_locks, 0, [&](uint64_t n) { return is_reached(add_locks(n)); });
    if (locks > 0 && !keeps_outcome(add_locks(locks)))
        locks = exponential_search(locks - 1, 0, [&](uint64_t n) { return keeps_outcome(add_locks(n)); });
    if (locks > 0) moved_.at = add_locks(locks);

    const uint64_t steps =
        exponential_search(max_steps, 0, [&](uint64_t n) { return keeps_outcome(add_steps(n)); });
    moved_.at = add_steps(steps);
    return (steps < max_steps && is_reached(add_steps(1))) ||
           (is_reached(add_locks(1)) && !keeps_outcome(add_locks(1)));
}

void SwitchMover::try_move_to_start() {
    if (keeps_outcome(get_point().get_interval_start())) moved_.at = get_point().get_interval_start();
}

std::optional<CriticalEvent> SwitchMover::find_code_location() const {
    EventCollector watch(nullptr);
    const Trial trial = run_with_switch_stacks(trials_, get_variation(), &watch);
    const AppliedSwitch* made = find_switch_at(trial, get_point());
    if (made == nullptr) return std::nullopt;
    CriticalEvent event = watch.describe_sample({get_point().thread, made->after_event, made->stack});
    event.resource = describe_data(*made);
    return event;
}

SwitchPoint SwitchMover::add_locks(uint64_t locks) const {
    return {get_point().thread, get_point().event, static_cast<uint32_t>(get_point().locks + locks)};
}

SwitchPoint SwitchMover::add_steps(uint64_t steps) const {
    return {get_point().thread, get_point().event, get_point().locks,
            static_cast<uint32_t>(get_point().steps + steps)};
}

Variation SwitchMover::make_variation(const SwitchPoint& point) const {
    Variation variation = others_;
    std::erase_if(variation.switches, [&](const Switch& other) { return other.at == point; });
    variation.switches.emplace_back(moved_).at = point;
    return variation;
}

std::optional<bool> SwitchMover::get_outcome_at(const SwitchPoint& point) {
    const auto [known, is_new] = outcomes_.try_emplace(point);
    if (is_new) {
        const Trial trial = trials_.run(trials_.make_options(make_variation(point)));
        if (find_switch_at(trial, point) != nullptr) known->second = trials_.flips_outcome(trial);
    }
    return known->second;
}

// An interpreter's own memory means nothing to the script's author.
std::string describe_data(const AppliedSwitch& made) {
    if (made.data == GuestAddress::null || has_script_frame(made.stack)) return {};
    return !made.data_symbol.empty() ? made.data_symbol
                                     : fmt::format("the memory at {:#x}", value(made.data));
}

const AppliedSwitch* find_switch_at(const Trial& trial, const SwitchPoint& point) {
    const std::vector<AppliedSwitch>& made = trial.result.switches;
    const auto found =
        std::ranges::find_if(made, [&](const AppliedSwitch& each) { return each.change.at == point; });
    return found != made.end() ? &*found : nullptr;
}

Trial run_with_switch_stacks(TrialRunner& trials, const Variation& variation, RunObserver* observer) {
    RunOptions options = trials.make_options(variation);
    options.explains_switches = true;
    return trials.run(std::move(options), observer);
}

std::optional<CriticalEvent> find_next_syscall(TrialRunner& trials, const Variation& variation,
                                               const SwitchPoint& point) {
    const RunOptions options = trials.make_options(variation);
    const auto calls = EventCollector::collect(trials, options, [&](const Event& event) {
        const bool is_killed = event.call == call_exited && !WIFEXITED(static_cast<int>(event.args[0]));
        return event.thread == point.thread && event.number == point.event + 1 && event.call != call_signal &&
               !is_killed;
    });
    if (calls.empty()) return std::nullopt;
    const std::vector<CriticalEvent> events =
        EventCollector::capture_stacks(trials, options, {calls.front().index});
    return events.empty() ? std::nullopt : std::optional(events.front());
}

}  // namespace reprise
