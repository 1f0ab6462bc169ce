#include "detcore/api/thread_switch.hpp"

#include <optional>

#include "base/decimal.hpp"
#include "base/error.hpp"

namespace reprise {

std::string to_text(const Switch& change) {
    const SwitchPoint& at = change.at;
    std::string text = fmt::format("{}:{}", value(at.thread), at.event);
    if (at.locks != 0) text += fmt::format("@{}", at.locks);
    if (at.steps != 0) text += fmt::format("+{}", at.steps);
    if (change.priority != 0) text += fmt::format(",rank={}", change.priority);
    if (change.delay != 0) text += fmt::format(",hold={}", change.delay / microsecond);
    if (change.next != GuestId::none) text += fmt::format(",next={}", value(change.next));
    if (change.splits_update) text += ",split";
    return text;
}

Switch parse_switch(std::string_view text) {
    const std::string subject = fmt::format("--switch {}", text);
    // The number after `prefix`, if that comes next.
    const auto parse_field = [&](std::string_view prefix, uint64_t max_value) -> std::optional<uint64_t> {
        if (!text.starts_with(prefix)) return std::nullopt;
        text.remove_prefix(prefix.size());
        const std::string_view digits = text.substr(0, text.find_first_of(":+@,"));
        text.remove_prefix(digits.size());
        return parse_decimal(digits, subject, max_value);
    };
    Switch change;
    change.at.thread = static_cast<GuestId>(parse_field("", INT32_MAX).value_or(0));
    const std::optional<uint64_t> event = parse_field(":", UINT64_MAX);
    change.at.event = event.value_or(0);
    change.at.locks = static_cast<uint32_t>(parse_field("@", UINT32_MAX).value_or(0));
    change.at.steps = static_cast<uint32_t>(parse_field("+", UINT32_MAX).value_or(0));
    change.priority = static_cast<uint32_t>(parse_field(",rank=", INT32_MAX).value_or(0));
    change.delay =
        static_cast<int64_t>(parse_field(",hold=", INT64_MAX / microsecond).value_or(0)) * microsecond;
    change.next = static_cast<GuestId>(parse_field(",next=", INT32_MAX).value_or(0));
    change.splits_update = text == ",split";
    if (!event || (!text.empty() && !change.splits_update))
        fail("{}: expected THREAD:EVENT[@LOCKS][+STEPS][,rank=N][,hold=MICROSECONDS][,next=THREAD][,split]",
             subject);
    return change;
}

}  // namespace reprise
