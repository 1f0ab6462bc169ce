// --stacktrace-event: the guest's stack at chosen events.
#pragma once

#include <set>

#include "cli/arguments/command_line.hpp"
#include "detcore/api/run_observer.hpp"

namespace reprise {

void add_stack_event_option(CommandLine& line, std::set<uint64_t>& events);

// A line for each frame, with a newline before it.
std::string format_frame_lines(const Stack& stack);

// The event on one line, and then its frames.
std::string format_event_stack(const Event& event, const Stack& stack);

class StackPrinter : public RunObserver {
public:
    explicit StackPrinter(std::set<uint64_t> events) : pending_events_(std::move(events)) {}

    Subscriptions get_subscriptions() const override { return {.events = !pending_events_.empty()}; }
    void on_stack(const Event& event, const Stack& stack) override;

    // After the run: names the events that it did not reach.
    void print_missed_events(uint64_t events_in_run) const;

private:
    std::set<uint64_t> pending_events_;
};

}  // namespace reprise
