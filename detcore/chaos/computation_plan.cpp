#include "detcore/chaos/computation_plan.hpp"

#include "detcore/abi/clock.hpp"

namespace reprise {

ComputationPlan::ComputationPlan(const std::vector<Computation>& computations) {
    for (const auto& [thread, event, duration] : computations) plans_[thread].durations[event] += duration;
}

int64_t ComputationPlan::take_due(Thread& thread, VirtualTime now) {
    const auto found = plans_.find(thread.id);
    if (found == plans_.end()) return 0;
    ThreadPlan& plan = found->second;
    const uint64_t event = thread.state.event_count;
    if (now < plan.busy_until && plan.interrupted_at == 0) plan.interrupted_at = event;
    if (now < plan.busy_until && plan.interrupted_at == event) return 0;

    plan.interrupted_at = 0;
    plan.busy_until = std::max(plan.busy_until, now);
    while (!plan.durations.empty() && plan.durations.begin()->first <= event) {
        const int64_t duration = plan.durations.extract(plan.durations.begin()).mapped();
        charge_cpu_time(thread.shared, thread.state, duration);
        plan.busy_until = plan.busy_until + duration;
    }
    return plan.busy_until - now;
}

std::optional<uint64_t> ComputationPlan::get_events_until_next(const Thread& thread) const {
    const auto found = plans_.find(thread.id);
    if (found == plans_.end()) return std::nullopt;
    const ThreadPlan& plan = found->second;
    if (plan.interrupted_at != 0) return 1;
    if (plan.durations.empty()) return std::nullopt;
    const uint64_t next_event = plan.durations.begin()->first;
    return next_event > thread.state.event_count ? next_event - thread.state.event_count : 1;
}

}  // namespace reprise
