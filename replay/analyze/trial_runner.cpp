#include "replay/analyze/trial_runner.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "replay/analyze/test_runners.hpp"
#include "replay/analyze/vary_factor.hpp"

namespace reprise {
namespace {

class ChangeGuard : public RunObserver {
public:
    Subscriptions get_subscriptions() const override {
        return {.events = true, .changes = true, .allows_deferred = true};
    }
    ByteRange before_change(const PendingChange& change) override {
        fail("a speculative run must not change {}", change.path);
    }
};

ptrdiff_t count_failures(const Trial& trial) {
    if (trial.tests.empty()) return trial.fails ? 1 : 0;
    if (trial.tests.at(whole_run_test).fails) return PTRDIFF_MAX;
    return std::ranges::count_if(trial.tests, [](const auto& test) { return test.second.fails; });
}

}  // namespace

void TrialContext::check_for_stop() const {
    while (const int signal = CaughtSignals::pop_signal())
        if (CaughtSignals::is_termination_signal(signal))
            throw TrialsStopped{{.exit_reason = ExitReason::interrupted, .status = signal}};
    if (deadline && Clock::now() >= *deadline) throw TimeLimitReached{};
}

TrialRunner::TrialRunner(RunOptions baseline_options, std::vector<std::string> tests, FailureTarget target,
                         TrialContext& context)
    : baseline_options_(std::move(baseline_options)),
      tests_(std::move(tests)),
      target_(std::move(target)),
      context_(&context) {}

TrialRunner TrialRunner::focus_on(const std::string& test, std::vector<std::string> tests) const {
    TrialRunner focused = *this;
    focused.target_.test = test;
    if (!tests.empty()) focused.tests_ = std::move(tests);
    return focused;
}

Trial TrialRunner::run_baseline() {
    using namespace std::chrono;
    const auto start = steady_clock::now();
    charges_computation_ = baseline_fails_ = false;
    RunOptions options = make_options({});
    options.samples_cpu_time = options.shows_deadlock_stacks = true;
    BaselineProfiler profiler;
    Trial trial = run_and_undo(std::move(options), &profiler);
    profile_ = std::move(profiler).finish(trial.result);
    if (!baseline_options_.timeout)
        hang_timeout_ = ceil<seconds>(seconds(2) + 10 * (steady_clock::now() - start));

    if (baseline_options_.chaos.computations.empty() && count_failures(trial) > 0 &&
        !profile_.computations.empty()) {
        Trial charged = run(Variation{.computations = scale_computations(profile_.computations, 1)});
        charges_computation_ = count_failures(charged) < count_failures(trial);
        if (charges_computation_) trial = std::move(charged);
    }
    baseline_fails_ = trial.fails;
    return trial;
}

// A baseline that needs its measured time needs it where it was sampled.
std::vector<Computation> TrialRunner::get_computations(uint64_t seed) const {
    return charges_computation_ ? profile_.computations : draw_computations(profile_, seed);
}

Variation TrialRunner::resolve(Variation variation) const {
    if (variation.tests.empty()) variation.tests = tests_;
    if (const auto clock = variation.seeds.find(Factor::clock); clock != variation.seeds.end()) {
        if (!variation.epoch) {
            RunOptions options = baseline_options_;
            if (variation.seeds.contains(Factor::timezone))
                vary_factor(options, Factor::timezone, variation.seeds[Factor::timezone]);
            variation.epoch = choose_calendar_start(options, profile_, clock->second);
        }
        if (variation.epoch) variation.seeds.erase(clock);
    }
    const auto speed = variation.seeds.extract(Factor::cpu_speed);
    if (!variation.computations && (speed || charges_computation_))
        variation.computations =
            speed ? scale_computations(get_computations(speed.mapped()),
                                       choose_slowdown(speed.mapped(), context_->max_slowdown))
                  : scale_computations(profile_.computations, 1);
    return variation;
}

RunOptions TrialRunner::make_options(const Variation& variation) const {
    const Variation resolved = resolve(variation);
    RunOptions options = baseline_options_;
    options.shows_deadlock_stacks = false;
    for (const auto& [factor, seed] : resolved.seeds) vary_factor(options, factor, seed);
    select_tests(options.session, resolved.tests);
    if (!resolved.switches.empty()) options.chaos.switches = resolved.switches;
    if (resolved.computations) options.chaos.computations = *resolved.computations;
    options.epoch = resolved.epoch.value_or(options.epoch);
    return options;
}

Trial TrialRunner::run(const Variation& variation) {
    RunOptions options = make_options(variation);
    options.shows_deadlock_stacks =
        target_.junit_pattern || target_.matches_exit({.exit_reason = ExitReason::deadlock});
    return run(std::move(options));
}

// A slow run must not be reported as a hang, so the first timeout is retried with a much longer one.
Trial TrialRunner::run(RunOptions options, RunObserver* observer) {
    constexpr int retry_timeout_factor = 8;
    if (!hang_timeout_) return run_and_undo(std::move(options), observer);
    // An observer must see a single run.
    const bool starts_long = !has_hung_ && observer != nullptr && !context_->is_speculative;
    options.timeout = starts_long ? retry_timeout_factor * *hang_timeout_ : *hang_timeout_;
    Trial trial = run_and_undo(options, observer);
    if (trial.result.exit_reason != ExitReason::timeout || has_hung_ || observer != nullptr) return trial;
    options.timeout = retry_timeout_factor * *hang_timeout_;
    trial = run_and_undo(std::move(options), nullptr);
    has_hung_ = trial.result.exit_reason == ExitReason::timeout;
    if (!has_hung_) *hang_timeout_ *= 2;
    return trial;
}

Trial TrialRunner::run_and_undo(RunOptions options, RunObserver* observer) {
    context_->check_for_stop();
    bool ends_at_deadline = false;
    if (context_->deadline) {
        const std::chrono::nanoseconds remaining = *context_->deadline - TrialContext::Clock::now();
        ends_at_deadline = !options.timeout || remaining < *options.timeout;
        if (ends_at_deadline) options.timeout = std::max(remaining, std::chrono::nanoseconds(1));
    }
    options.will_be_undone = [](const RunResult&) { return true; };

    UndoJournal journal;
    ChangeGuard change_guard;
    TargetMatcher matcher(target_);
    std::vector<RunObserver*> observers{&journal, &matcher, observer,
                                        context_->on_run(++context_->run_count)};
    if (context_->is_speculative) observers.front() = &change_guard;
    std::erase(observers, nullptr);
    std::optional<JunitFiles> junit_files;
    if (target_.junit_pattern) junit_files.emplace(*target_.junit_pattern);
    Trial trial;
    try {
        trial.result = reprise::run(options, *context_->input, observers);
        trial.fails = matcher.matches(trial.result);
        read_outputs(trial, junit_files);
    } catch (...) {
        undo(journal);
        throw;
    }
    const bool has_conflicts = !journal.find_conflicts().empty();
    undo(journal);
    if (has_conflicts)
        throw TrialsStopped{{.exit_reason = ExitReason::refused,
                             .message = "another process uses or has written files that the command changed, "
                                        "so further runs would not start from the same files"}};

    switch (trial.result.exit_reason) {
        case ExitReason::not_found:
        case ExitReason::not_runnable:
        case ExitReason::refused:
        case ExitReason::interrupted: throw TrialsStopped{std::move(trial.result)};
        default: break;
    }
    if (ends_at_deadline && trial.result.exit_reason == ExitReason::timeout) throw TimeLimitReached{};
    trial.last_lines = {matcher.get_last_lines(Stream::out), matcher.get_last_lines(Stream::err)};
    return trial;
}

void TrialRunner::read_outputs(Trial& trial, const std::optional<JunitFiles>& junit_files) {
    if (target_.output_path) {
        const OutputTree output = read_output_tree(*target_.output_path);
        if (!baseline_output_) baseline_output_ = output;
        trial.different_paths = list_differences(*baseline_output_, output);
        trial.fails &= !trial.different_paths.empty();
    }
    if (!junit_files) return;
    trial.tests = junit_files->read_results();
    trial.tests.emplace(whole_run_test, TestResult{.fails = trial.tests.empty()});
    // A test that did not run says nothing new.
    const auto test = trial.tests.find(target_.test);
    trial.fails = test != trial.tests.end() ? test->second.fails : baseline_fails_;
}

void TrialRunner::undo(UndoJournal& journal) {
    for (UndoConflict& each : journal.undo())
        context_->undo_conflicts.emplace(std::move(each.path), std::move(each.reason));
}

}  // namespace reprise
