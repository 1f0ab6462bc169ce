#include "replay/analyze/requester_stack.hpp"

#include <fmt/format.h>
#include <linux/futex.h>

#include <ranges>

#include "detcore/chaos/operation_signature.hpp"

namespace reprise {
namespace {

bool is_futex_wait(const Event& event) {
    const auto command = static_cast<int>(event.args[1]) & FUTEX_CMD_MASK;
    return event.call == SYS_futex && (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET);
}

// `events` are those before the call, the latest first.
const Event* find_wake_up(std::ranges::forward_range auto&& events, GuestId thread) {
    const auto wait = std::ranges::find_if(events, [thread](const Event& event) {
        return event.thread == thread &&
               (is_futex_wait(event) || (event.call != SYS_futex && !is_low_interest_syscall(event.call)));
    });
    if (wait == events.end() || !is_futex_wait(*wait) || wait->result != 0) return nullptr;
    const auto wake = std::ranges::find_if(wait, events.end(), [&wait](const Event& event) {
        return event.call == SYS_futex && !is_futex_wait(event) && event.result > 0 &&
               event.args[0] == wait->args[0];
    });
    return wake != events.end() ? &*wake : nullptr;
}

}  // namespace

void use_requester_stack(TrialRunner& trials, const RunOptions& options, CriticalEvent& call) {
    if (call.call.empty() || call.find_user_line() != nullptr) return;
    EventCollector earlier([&](const Event& event) { return event.index < call.index; });
    trials.run(options, &earlier);
    // Forked processes have their futexes at the same addresses.
    std::map<GuestId, GuestId> processes;
    for (const ThreadStart& start : earlier.get_thread_starts() | std::views::values)
        processes[start.thread] = start.process;
    const auto is_in_process = [&](const Event& event) {
        return processes[event.thread] == processes[call.thread];
    };
    const Event* wake = find_wake_up(
        earlier.get_matches() | std::views::reverse | std::views::filter(is_in_process), call.thread);
    if (wake == nullptr) return;
    for (const CriticalEvent& request : EventCollector::capture_stacks(trials, options, {wake->index})) {
        if (request.find_user_line() == nullptr || !has_script_frame(request.stack)) continue;
        call.stack = {{.function = fmt::format("[requested by thread {}]", value(request.thread))}};
        call.stack.append_range(request.stack);
    }
}

}  // namespace reprise
