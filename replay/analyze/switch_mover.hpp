// Moves one switch later in its thread while the outcome stays the same, and describes where it then stands.
#pragma once

#include "replay/analyze/event_collector.hpp"

namespace reprise {

class SwitchMover {
public:
    // `flips` is whether the outcome with `moved` differs from the baseline's.
    SwitchMover(TrialRunner& trials, Variation others, const Switch& moved, bool flips)
        : trials_(trials), others_(std::move(others)), moved_(moved), flips_(flips) {}

    const SwitchPoint& get_point() const { return moved_.at; }
    Variation get_variation() const { return make_variation(get_point()); }

    void advance_by_events();

    // Returns true if it stops before an instruction that changes the outcome, false if before the next
    // syscall.
    bool advance_by_instructions();

    // A switch at an event boundary is faster to reproduce and survives a rebuild of the program.
    void try_move_to_start();

    bool keeps_outcome(const SwitchPoint& point) { return get_outcome_at(point) == flips_; }
    bool is_reached(const SwitchPoint& point) { return get_outcome_at(point).has_value(); }

    // With the switch one step later, where it no longer keeps the outcome.
    Variation get_variation_after_step() const { return make_variation(add_steps(1)); }

    // The instruction before which the switch stands.
    std::optional<CriticalEvent> find_code_location() const;

private:
    SwitchPoint add_locks(uint64_t locks) const;
    SwitchPoint add_steps(uint64_t steps) const;
    Variation make_variation(const SwitchPoint& point) const;

    // Whether a switch at `point` flips the outcome; nullopt if the run never reaches it.
    std::optional<bool> get_outcome_at(const SwitchPoint& point);

    TrialRunner& trials_;
    Variation others_;
    Switch moved_;
    bool flips_;
    std::map<SwitchPoint, std::optional<bool>> outcomes_;
};

// The variable or address that the switched-out thread accesses next, if the user would know it.
std::string describe_data(const AppliedSwitch& made);

const AppliedSwitch* find_switch_at(const Trial& trial, const SwitchPoint& point);
Trial run_with_switch_stacks(TrialRunner& trials, const Variation& variation,
                             RunObserver* observer = nullptr);

// The call that ends the interval of `point`. Returns nullopt if a signal arrives first.
std::optional<CriticalEvent> find_next_syscall(TrialRunner& trials, const Variation& variation,
                                               const SwitchPoint& point);

}  // namespace reprise
