// Applies a given list of switches, for those points that the run reaches.
#include "detcore/chaos/chooser.hpp"

namespace reprise {
namespace {

class PlannedSwitchPolicy : public SwitchPolicy {
public:
    explicit PlannedSwitchPolicy(const std::vector<Switch>& plan) {
        for (const Switch& change : plan) plan_[change.at] = change;
    }

    std::optional<Switch> at_event(Thread& /*thread*/, const SwitchPoint& point) override {
        return find_switch(point);
    }
    std::optional<Switch> at_lock(Thread& /*thread*/, const SwitchPoint& point,
                                  GuestAddress /*data*/) override {
        return find_switch(point);
    }
    std::optional<Switch> at_step(Thread& /*thread*/, const SwitchPoint& point,
                                  const Access& /*access*/) override {
        return find_switch(point);
    }

    bool needs_steps(const SwitchPoint& point) const override {
        const SwitchPoint next = find_next_point(point);
        return next.get_interval_start() == point.get_interval_start() && next.locks == point.locks;
    }

    bool needs_locks(const SwitchPoint& point) const override {
        return find_next_point({point.thread, point.event, point.locks, UINT32_MAX}).get_interval_start() ==
               point.get_interval_start();
    }

    std::optional<uint64_t> get_events_until_next_check(const Thread& thread) const override {
        const SwitchPoint next =
            find_next_point({thread.id, thread.state.event_count, UINT32_MAX, UINT32_MAX});
        return next.thread == thread.id ? std::optional(next.event - thread.state.event_count) : std::nullopt;
    }

private:
    std::optional<Switch> find_switch(const SwitchPoint& point) const {
        const auto found = plan_.find(point);
        return found != plan_.end() ? std::optional(found->second) : std::nullopt;
    }

    SwitchPoint find_next_point(const SwitchPoint& point) const {
        const auto next = plan_.upper_bound(point);
        return next != plan_.end() ? next->first : SwitchPoint{};
    }

    std::map<SwitchPoint, Switch> plan_;
};

}  // namespace

std::unique_ptr<SwitchPolicy> make_planned_policy(const std::vector<Switch>& plan) {
    return std::make_unique<PlannedSwitchPolicy>(plan);
}

}  // namespace reprise
