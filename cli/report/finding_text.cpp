#include "cli/report/finding_text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "cli/report/formatting.hpp"
#include "replay/log/run_setup.hpp"

namespace reprise {
namespace {

using EventRole = CriticalEvent::Role;

const CriticalEvent* find_event_with_role(const Finding& finding, EventRole role) {
    const auto found = std::ranges::find(finding.events, role, &CriticalEvent::role);
    return found != finding.events.end() ? &*found : nullptr;
}

std::string_view get_base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// FILE:LINE in the user's code, or else the call and its program.
RichText describe_location(const CriticalEvent& event) {
    if (const StackFrame* frame = event.find_user_line())
        return mark_literal(fmt::format("{}:{}", get_base_name(frame->file), frame->line));
    const RichText program = mark_literal(get_base_name(event.command.empty() ? "?" : event.command.front()));
    const std::string name = event.call.substr(0, event.call.find_first_of("( "));
    if (name == "exits") return "the exit of " + program;
    if (!event.call.starts_with(name + "(")) return fmt::format("event {} of {}", event.index, program);
    return fmt::format("{} in {}", mark_literal(name + "()"), program);
}

// `prefix` and the location, or nothing if there is no such event.
RichText describe_role(const Finding& finding, EventRole role, std::string_view prefix) {
    const CriticalEvent* event = find_event_with_role(finding, role);
    return event != nullptr ? fmt::format("{}{}", prefix, describe_location(*event)) : "";
}

std::string format_seconds(int64_t nanoseconds) {
    const double seconds = static_cast<double>(nanoseconds) / second;
    return seconds < 10 ? fmt::format("{:.2g} s", seconds) : fmt::format("{:.0f} s", seconds);
}

RichText describe_timeout(const Finding& finding) {
    if (!finding.timeout) return "";
    return fmt::format(", past a {} of {} at {}", finding.timeout->is_sleep ? "sleep" : "timeout",
                       format_seconds(finding.timeout->duration), describe_location(finding.timeout->event));
}

RichText describe_race(const Finding& finding) {
    const CriticalEvent* delayed = find_event_with_role(finding, EventRole::delayed);
    if (delayed == nullptr) return "threads or processes run in another order";
    RichText text = fmt::format("thread {} is delayed{} at {}{}", value(delayed->thread),
                                finding.timeout ? " " + format_seconds(finding.delay) : "",
                                describe_location(*delayed), describe_timeout(finding));
    if (const CriticalEvent* first = find_event_with_role(finding, EventRole::runs_first))
        text += fmt::format(", so that thread {} reaches {} first", value(first->thread),
                            describe_location(*first));
    if (const std::string resource = find_shared_resource(finding); !resource.empty())
        text += "; both use " + mark_literal(resource);
    return text;
}

RichText describe_slowdown(const Finding& finding) {
    if (finding.computation_time == 0) return "the CPU has another speed";
    return fmt::format("the computation{}{}{}, which takes {} on this host, takes {:.2g} times as long{}",
                       describe_role(finding, EventRole::computation, " at "),
                       describe_role(finding, EventRole::before_computation, " after "),
                       describe_role(finding, EventRole::after_computation, " and before "),
                       format_seconds(finding.computation_time), finding.slowdown, describe_timeout(finding));
}

RichText describe_clock(const Finding& finding) {
    const int64_t start = get_clock_start(finding.flipping_options);
    const RichText time =
        mark_literal(format_timestamp(start / second, static_cast<uint32_t>(start % second)));
    if (find_event_with_role(finding, EventRole::before_rollover) == nullptr || finding.baseline_fails)
        return fmt::format("the clock starts at {}{}", time,
                           describe_role(finding, EventRole::varied_call, " and is read at "));
    return fmt::format("the clock, started at {}, rolls over{}{}", time,
                       describe_role(finding, EventRole::before_rollover, " between the reads at "),
                       describe_role(finding, EventRole::after_rollover, " and "));
}

RichText describe_variable(const Finding& finding, std::string_view name) {
    const Environment environment = finding.flipping_options.session.environment.value_or(Environment());
    return "it runs with " +
           mark_literal(fmt::format("{}={}", name, find_variable(environment, name).value_or("")));
}

RichText describe_condition(const Finding& finding, Factor factor) {
    const CriticalEvent* call = find_event_with_role(finding, EventRole::varied_call);
    const RichText location = describe_role(finding, EventRole::varied_call, " at ");
    const auto get_resource = [call](const char* fallback) {
        return call != nullptr && !call->resource.empty() ? mark_literal(call->resource) : fallback;
    };
    const RunOptions& options = finding.flipping_options;
    switch (factor) {
        case Factor::test_order: return "the tests run in another order";
        case Factor::timezone: return describe_variable(finding, "TZ");
        case Factor::locale: return describe_variable(finding, "LC_ALL");
        case Factor::directory_order:
            return fmt::format("{} is listed in another order{}", get_resource("a directory"), location);
        case Factor::clock: return describe_clock(finding);
        case Factor::entropy:
            return call != nullptr && (call->call.starts_with("bind") || call->call.starts_with("connect") ||
                                       call->call.starts_with("listen"))
                       ? "the kernel picks another ephemeral port" + location
                       : fmt::format("the random bytes that it gets{} have other values", location);
        case Factor::addresses: return "memory is mapped at other addresses" + location;
        case Factor::file_time_granularity:
            return fmt::format("file times advance in ticks of {}, so that {} gets a coarse one{}",
                               format_seconds(options.chaos.file_time_granularity), get_resource("a file"),
                               location);
        case Factor::io_chunking:
            return fmt::format("a transfer on {} is short{}", get_resource("a pipe or socket"), location);
        case Factor::cpu_count:
            return fmt::format("the CPU count is {}{}", options.cpus.count,
                               describe_role(finding, EventRole::varied_call, ", which it reads at "));
        case Factor::cpu_speed: return describe_slowdown(finding);
        case Factor::schedule: return describe_race(finding);
    }
    return {};
}

// The conditions of `schedule` and `cpu_speed` name their timeout themselves.
RichText describe_effect(const Finding& finding, Factor factor) {
    if (!finding.timeout || factor == Factor::schedule || factor == Factor::cpu_speed)
        return describe_role(finding, EventRole::first_different_write,
                             "; the first write that differs is at ");
    return fmt::format("; the failing run times out after {} at {}",
                       format_seconds(finding.timeout->duration), describe_location(finding.timeout->event));
}

RichText join_test_names(const std::vector<std::string>& names) {
    return fmt::format("{}", fmt::join(names | std::views::transform(mark_literal), ", "));
}

}  // namespace

RichText describe_cause(const Finding& finding, std::string_view subject) {
    if (!finding.polluters.empty())
        return fmt::format("{} when it runs after {}.", subject, join_test_names(finding.polluters));
    if (!finding.prerequisites.empty())
        return fmt::format("{} unless it runs after {}.", subject, join_test_names(finding.prerequisites));
    const Factor factor = finding.factor.value_or(Factor::schedule);
    return fmt::format("{} {} {}{}.", subject, finding.baseline_fails ? "by default, but not when" : "when",
                       describe_condition(finding, factor), describe_effect(finding, factor));
}

std::string find_shared_resource(const Finding& finding) {
    const CriticalEvent* delayed = find_event_with_role(finding, EventRole::delayed);
    const CriticalEvent* first = find_event_with_role(finding, EventRole::runs_first);
    if (delayed == nullptr || first == nullptr || delayed->resource != first->resource) return "";
    // Only a path means the same in two programs.
    return first->resource.starts_with('/') || delayed->command == first->command ? first->resource : "";
}

std::string_view get_role_label(const CriticalEvent& event, Factor factor) {
    switch (event.role) {
        case EventRole::delayed: return "Delayed";
        case EventRole::runs_first: return "Runs first";
        case EventRole::before_rollover: return "Reads the clock before the rollover";
        case EventRole::after_rollover: return "Reads the clock after the rollover";
        case EventRole::computation: return "Computes";
        case EventRole::before_computation: return "Last call before the computation";
        case EventRole::after_computation: return "First call after the computation";
        case EventRole::timeout: return "Expires";
        case EventRole::first_different_write: return "First write that differs";
        case EventRole::varied_call: break;
    }
    switch (factor) {
        case Factor::directory_order: return "Lists the directory";
        case Factor::entropy: return "Gets the random value";
        case Factor::addresses: return "Maps the memory";
        case Factor::file_time_granularity: return "Gets the coarse timestamp";
        case Factor::io_chunking: return "Transfers fewer bytes";
        case Factor::cpu_count: return "Reads the CPU count";
        default: return "Reads the clock";
    }
}

}  // namespace reprise
