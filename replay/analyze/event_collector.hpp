// Collects the events of one analysis run that match a filter.
#pragma once

#include "replay/analyze/trial_runner.hpp"

namespace reprise {

struct CriticalEvent {
    enum class Role : uint8_t {
        varied_call,  // through which the factor reaches the guest
        delayed,
        runs_first,
        before_rollover,
        after_rollover,
        computation,
        before_computation,
        after_computation,
        timeout,
        first_different_write,
    };

    uint64_t index = 0;  // event index; in user code, that of the preceding event
    GuestId thread = GuestId::none;
    std::vector<std::string> command;
    std::string call;  // as the log shows it; empty in user code
    Stack stack;
    std::string resource;  // the file, descriptor, variable or address that it uses, if known
    Role role = Role::varied_call;

    // The innermost frame with a line of the user's own code, or null.
    const StackFrame* find_user_line() const {
        const StackFrame* frame = find_user_frame(stack);
        return frame != nullptr && frame->line != 0 && !frame->is_runtime ? frame : nullptr;
    }
};

class EventCollector : public RunObserver {
public:
    using Filter = std::function<bool(const Event&)>;

    // An Event that owns its path.
    struct Match : Event {
        std::string owned_path;
    };

    explicit EventCollector(Filter filter) : filter_(std::move(filter)) {}

    Subscriptions get_subscriptions() const override { return {.events = true}; }
    void on_thread_start(const ThreadStart& start) override {
        thread_starts_.emplace_back(event_count_, start);
    }
    void on_event(const Event& event) override;
    void on_stack(const Event& event, const Stack& stack) override;

    const std::vector<Match>& get_matches() const { return matches_; }
    const auto& get_thread_starts() const { return thread_starts_; }
    std::vector<std::string> get_command(GuestId thread, uint64_t after_event) const;

    CriticalEvent describe_sample(const StackSample& sample) const;

    // Each runs the command once.
    static std::vector<Match> collect(TrialRunner& trials, RunOptions options, Filter filter);
    static std::vector<CriticalEvent> capture_stacks(TrialRunner& trials, RunOptions options,
                                                     std::set<uint64_t> events);

private:
    Filter filter_;
    uint64_t event_count_ = 0;
    std::vector<Match> matches_;
    std::vector<std::pair<uint64_t, ThreadStart>> thread_starts_;  // (preceding event count, thread start)
    std::vector<CriticalEvent> critical_events_;
};

inline bool is_any_event(const Event& /*event*/) { return true; }

// An interpreter makes these calls to pass on its global lock, whatever the script does.
bool is_scheduling_call(const Event& event);

}  // namespace reprise
