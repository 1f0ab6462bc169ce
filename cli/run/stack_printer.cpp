#include "cli/run/stack_printer.hpp"

#include "base/decimal.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/output/exit_status.hpp"

namespace reprise {

void add_stack_event_option(CommandLine& line, std::set<uint64_t>& events) {
    const auto add = [&events](const std::string& text) {
        const uint64_t event = parse_decimal(text, "--stacktrace-event");
        if (event == 0) fail("--stacktrace-event: events are numbered from 1");
        events.insert(event);
    };
    line.add_repeated_option("-s,--stacktrace-event", "N", add, "Print the guest's stack at event N");
}

std::string format_frame_lines(const Stack& stack) {
    std::string text;
    for (const std::string& line : format_stack_lines(stack)) text += "\n" + escape_line(line);
    return stack.empty() ? "\nthe stack could not be read" : text;
}

std::string format_event_stack(const Event& event, const Stack& stack) {
    return fmt::format("event {}, in thread {}: {}{}", event.index, value(event.thread),
                       escape_line(describe_event(event)), format_frame_lines(stack));
}

void StackPrinter::on_stack(const Event& event, const Stack& stack) {
    if (pending_events_.erase(event.index) != 0) print_message(format_event_stack(event, stack));
}

void StackPrinter::print_missed_events(uint64_t events_in_run) const {
    for (const uint64_t event : pending_events_)
        print_message(
            fmt::format("there is no stack for event {}; the run had {} events", event, events_in_run));
}

}  // namespace reprise
