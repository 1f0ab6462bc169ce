#include "replay/analyze/slowdown.hpp"

#include <cmath>
#include <ranges>

#include "replay/analyze/shrink.hpp"

namespace reprise {
namespace {

using Computations = std::vector<Computation>;

class SlowdownFinder {
public:
    SlowdownFinder(TrialRunner& trials, const Variation& flipping)
        : trials_(trials),
          slowdown_{flipping,
                    choose_slowdown(flipping.seeds.at(Factor::cpu_speed), trials.get_context().max_slowdown)},
          measured_(trials.get_computations(flipping.seeds.at(Factor::cpu_speed))) {}

    Slowdown find() && {
        if (measured_.empty()) return std::move(slowdown_);
        const double scale = find_threshold();
        // A baseline that needs its measured time would fail for the lack of any computation.
        if (!trials_.charges_computation()) trim_computations(scale);
        sample_computation();
        if (!trials_.charges_computation()) try_merge_computations(scale);
        slowdown_.flipping.computations = scale_computations(measured_, scale);
        slowdown_.measured_time = sum_durations(measured_);
        if (slowdown_.events.empty()) find_surrounding_calls();
        find_timeout();
        return std::move(slowdown_);
    }

private:
    bool flips_outcome(const Computations& computations, double scale) {
        Variation variation = slowdown_.flipping;
        variation.computations = scale_computations(computations, scale);
        return trials_.flips_outcome(variation);
    }

    // Returns a scale a little past the threshold, which leaves room to drop irrelevant computations.
    double find_threshold() {
        constexpr uint64_t step_count = 128;
        constexpr uint64_t margin_steps = 6;
        const auto get_scale = [from = trials_.charges_computation() ? 1.0 : 0.0,
                                to = slowdown_.factor](uint64_t step) {
            return std::lerp(from, to, static_cast<double>(step) / step_count);
        };
        const uint64_t threshold = 1 + bisect(0, step_count, [&](uint64_t step) {
                                       return !flips_outcome(measured_, get_scale(step));
                                   });
        slowdown_.factor = get_scale(threshold);
        const double with_margin = get_scale(std::min(threshold + margin_steps, step_count));
        return flips_outcome(measured_, with_margin) ? with_margin : slowdown_.factor;
    }

    // Drops the last and then the first computations, as long as the rest flip the outcome.
    void trim_computations(double scale) {
        const auto get_range = [this](uint64_t begin, uint64_t end) {
            return Computations(measured_.data() + begin, measured_.data() + end);
        };
        const uint64_t end = 1 + bisect(0, measured_.size(),
                                        [&](uint64_t n) { return !flips_outcome(get_range(0, n), scale); });
        const uint64_t begin =
            bisect(0, end, [&](uint64_t n) { return flips_outcome(get_range(n, end), scale); });
        measured_ = get_range(begin, end);
    }

    void try_merge_computations(double scale) {
        if (measured_.size() == 1) return;
        Computations merged{get_longest()};
        merged.front().duration = sum_durations(measured_);
        if (flips_outcome(merged, scale)) measured_ = merged;
    }

    // The other factors of the flipping run stay, since they may renumber its events.
    RunOptions make_unscaled_options() const {
        Variation variation = slowdown_.flipping;
        variation.seeds.erase(Factor::cpu_speed);
        variation.computations.reset();
        return trials_.make_options(variation);
    }

    Computation get_longest() const { return std::ranges::max(measured_, {}, &Computation::duration); }

    // Finds the line of the user's code in which the longest computation's thread spends the most time.
    void sample_computation() {
        constexpr int64_t sample_count = 12;
        const GuestId thread = get_longest().thread;
        const auto own =
            measured_ |
            std::views::filter([thread](const Computation& each) { return each.thread == thread; }) |
            std::ranges::to<Computations>();
        RunOptions options = make_unscaled_options();
        options.stack_sampling = {thread, own.front().event, own.back().event,
                                  std::chrono::nanoseconds(sum_durations(own) / sample_count)};
        EventCollector watch(nullptr);
        std::map<std::pair<std::string, int>, int> counts_by_line;
        int max_count = 0;
        for (const StackSample& sample : trials_.run(std::move(options), &watch).result.stack_samples) {
            CriticalEvent event = watch.describe_sample(sample);
            event.role = CriticalEvent::Role::computation;
            const StackFrame* frame = event.find_user_line();
            if (frame == nullptr) continue;
            const int count = ++counts_by_line[{frame->file, frame->line}];
            if (count > max_count) slowdown_.events = {event};
            max_count = std::max(max_count, count);
        }
    }

    auto make_boundary_filter() const {
        return [longest = get_longest()](const Event& event) {
            return event.thread == longest.thread &&
                   (event.number == longest.event || event.number == longest.event + 1);
        };
    }

    // In the flipping run a signal or the end of the process may follow instead.
    void find_surrounding_calls() {
        const RunOptions options = make_unscaled_options();
        std::set<uint64_t> indexes;
        for (const Event& event : EventCollector::collect(trials_, options, make_boundary_filter()))
            indexes.insert(event.index);
        slowdown_.events = EventCollector::capture_stacks(trials_, options, indexes);
        for (CriticalEvent& event : slowdown_.events)
            event.role = &event == slowdown_.events.data() ? CriticalEvent::Role::before_computation
                                                           : CriticalEvent::Role::after_computation;
    }

    void find_timeout() {
        const RunOptions options = trials_.make_options(slowdown_.flipping);
        const auto events = EventCollector::collect(trials_, options, is_any_event);
        if (const auto start = std::ranges::find_if(events, make_boundary_filter()); start != events.end())
            slowdown_.timeout = find_expired_timeout(trials_, options, events, start->thread, start->time,
                                                     start->time + sum_durations(options.chaos.computations));
    }

    TrialRunner& trials_;
    Slowdown slowdown_;
    Computations measured_;
};

}  // namespace

Slowdown find_slowdown(TrialRunner& trials, const Variation& flipping) {
    return SlowdownFinder(trials, flipping).find();
}

}  // namespace reprise
