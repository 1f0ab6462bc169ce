#include "replay/analyze/explanation.hpp"

#include <fmt/format.h>

#include <ranges>

#include "replay/analyze/critical_syscall.hpp"
#include "replay/analyze/shrink.hpp"
#include "replay/analyze/slowdown.hpp"

namespace reprise {
namespace {

// A delay or a slow computation can mimic the clock, by moving it past a second boundary.
std::optional<Variation> try_clock_instead(TrialRunner& trials, const Variation& flipping) {
    constexpr uint64_t seed_count = 12;
    // The clock can be the cause only if the time that passes, or the boundaries in it, changed.
    if (value(trials.run(flipping).result.elapsed) - trials.get_profile().elapsed < 10 * millisecond)
        return std::nullopt;
    for (uint64_t seed = 1; seed <= seed_count; seed++)
        if (Variation clock{{{Factor::clock, seed}}}; trials.flips_outcome(clock)) return clock;
    return std::nullopt;
}

// Of several, the last: the others only steer the run to where that one acts. But a schedule that needs a
// slow CPU has most likely only moved a computation, by renumbering the events.
Factor choose_blamed_factor(const Variation& flipping) {
    if (flipping.seeds.contains(Factor::cpu_speed)) return Factor::cpu_speed;
    return flipping.varies_schedule() ? Factor::schedule : flipping.seeds.rbegin()->first;
}

void find_critical_events(TrialRunner& trials, Factor factor, Finding& finding) {
    const Variation failing = finding.baseline_fails ? Variation{} : finding.flipping;
    const Variation passing = finding.baseline_fails ? finding.flipping : Variation{};
    const FailureTarget& target = trials.get_target();
    switch (factor) {
        case Factor::schedule: {
            Race race = find_race(trials, finding.flipping);
            finding.flipping = std::move(race.flipping);
            finding.events = std::move(race.events);
            finding.timeout = std::move(race.timeout);
            finding.initial_switch_count = race.initial_switch_count;
            finding.switches = std::move(race.switches);
            finding.delay = race.delay;
            break;
        }
        case Factor::cpu_speed: {
            Slowdown slowdown = find_slowdown(trials, finding.flipping);
            finding.flipping = std::move(slowdown.flipping);
            finding.events = std::move(slowdown.events);
            finding.timeout = std::move(slowdown.timeout);
            finding.slowdown = slowdown.factor;
            finding.computation_time = slowdown.measured_time;
            break;
        }
        case Factor::clock: finding.events = find_clock_readings(trials, failing, passing); break;
        case Factor::test_order:
        case Factor::timezone:
        case Factor::locale: break;  // the guest reads these from its environment, with no call
        default: finding.events = find_varied_syscall(trials, finding.flipping, factor);
    }
    // A runtime reads some inputs as it starts, so only their effect has a line in the user's code.
    const bool lacks_line = std::ranges::none_of(finding.events, &CriticalEvent::find_user_line);
    if (lacks_line && factor != Factor::schedule && factor != Factor::cpu_speed)
        finding.timeout = find_new_timeout(trials, failing, passing);
    if (target.output_path || (lacks_line && !target.junit_pattern && factor != Factor::schedule))
        finding.events.append_range(find_first_different_write(trials, failing, passing));
}

}  // namespace

Variation minimize_factors(TrialRunner& trials, Variation flipping) {
    using Seeds = std::vector<std::pair<Factor, uint64_t>>;
    const auto flips_with = [&](const Seeds& seeds) {
        Variation variation = flipping;
        variation.seeds = {seeds.begin(), seeds.end()};
        return trials.flips_outcome(variation);
    };
    // shrink() removes the last items first.
    Seeds seeds(flipping.seeds.begin(), flipping.seeds.end());
    shrink(seeds, SIZE_MAX, flips_with);
    flipping.seeds = {seeds.begin(), seeds.end()};
    return flipping;
}

void explain_finding(TrialRunner& trials, const std::vector<Factor>& factors, const OnStage& on_stage,
                     Finding& finding) {
    on_stage("one factor at a time");
    if (!trials.flips_outcome(finding.flipping) || trials.flips_outcome(Variation{})) {
        finding.verdict = Finding::Verdict::unrepeatable;
        return;
    }
    Variation& flipping = finding.flipping = minimize_factors(trials, finding.flipping);
    if ((flipping.varies_schedule() || flipping.seeds.contains(Factor::cpu_speed)) &&
        std::ranges::contains(factors, Factor::clock))
        flipping = try_clock_instead(trials, flipping).value_or(flipping);
    const Factor factor = choose_blamed_factor(flipping);
    finding.factor = factor;
    finding.flipping_options = trials.make_options(flipping);
    finding.verdict = Finding::Verdict::flaky;
    if (!finding.baseline_fails) finding.failing = trials.resolve(flipping);

    on_stage(fmt::format("minimising {}", get_factor_name(factor)));
    find_critical_events(trials, factor, finding);

    on_stage("confirming");
    const Variation failing = finding.baseline_fails ? Variation{} : flipping;
    if (Trial last = trials.run(failing); last.fails) {
        finding.set_failure(trials, failing, std::move(last));
    } else {
        finding.verdict = Finding::Verdict::unrepeatable;
    }
}

}  // namespace reprise
