#include "cli/arguments/time_arguments.hpp"

#include <algorithm>
#include <cctype>

#include "base/decimal.hpp"

namespace reprise {
namespace {

constexpr std::string_view decimal_digits = "0123456789";

// Takes ".DIGITS" off the front, if it is there. Digits past the ninth are dropped.
std::chrono::nanoseconds consume_fraction(std::string_view& text) {
    if (!text.starts_with('.')) return {};
    const size_t end = std::min(text.find_first_not_of(decimal_digits, 1), text.size());
    if (end == 1) return {};
    std::string digits(text.substr(1, end - 1));
    text.remove_prefix(end);
    digits.resize(9, '0');
    return std::chrono::nanoseconds(std::stol(digits));
}

// In `pattern`, 9 matches any digit, T matches T, t or a space, and + matches either sign.
bool matches_pattern(std::string_view text, std::string_view pattern) {
    return std::ranges::equal(text, pattern, [](char byte, char expected) {
        const std::string_view allowed = expected == '9'   ? decimal_digits
                                         : expected == 'T' ? "Tt "
                                         : expected == '+' ? "+-"
                                                           : std::string_view(&expected, 1);
        return allowed.contains(byte);
    });
}

int parse_number_at(std::string_view text, size_t start, size_t length = 2) {
    return std::stoi(std::string(text.substr(start, length)));
}

// Of "HH:MM".
std::optional<std::chrono::minutes> parse_hours_minutes(std::string_view text) {
    if (parse_number_at(text, 0) > 23 || parse_number_at(text, 3) > 59) return std::nullopt;
    return std::chrono::minutes(parse_number_at(text, 0) * 60 + parse_number_at(text, 3));
}

std::optional<std::chrono::minutes> parse_zone_offset(std::string_view text) {
    if (text == "Z" || text == "z") return std::chrono::minutes(0);
    if (!matches_pattern(text, "+99:99")) return std::nullopt;
    const std::optional<std::chrono::minutes> offset = parse_hours_minutes(text.substr(1));
    return offset && text[0] == '-' ? -*offset : offset;
}

}  // namespace

Epoch parse_epoch(std::string_view text, std::string_view subject) {
    namespace chrono = std::chrono;
    if (text == "now") return get_default_epoch();

    constexpr std::string_view pattern = "9999-99-99T99:99:99";
    std::string_view rest = text.substr(std::min(pattern.size(), text.size()));
    const chrono::nanoseconds fraction = consume_fraction(rest);
    const std::optional<chrono::minutes> offset = parse_zone_offset(rest);
    if (!offset || !matches_pattern(text.substr(0, pattern.size()), pattern))
        fail("{}: '{}' is neither `now` nor an RFC 3339 time with a zone, such as 2030-06-12T12:00:00Z",
             subject, text);

    const chrono::year_month_day date =
        chrono::year(parse_number_at(text, 0, 4)) / parse_number_at(text, 5) / parse_number_at(text, 8);
    const std::optional<chrono::minutes> time = parse_hours_minutes(text.substr(11));
    const chrono::seconds seconds(parse_number_at(text, 17));
    if (!date.ok() || !time || seconds.count() > 60)
        fail("{}: {} is not a valid date and time", subject, text);

    // 64-bit nanoseconds overflow in 2262; leave a margin for the guest's sleeps.
    const chrono::sys_seconds timestamp = chrono::sys_days(date) + *time + seconds - *offset;
    if (timestamp < chrono::sys_seconds() || timestamp >= chrono::sys_days(chrono::year(2200) / 1 / 1))
        fail("{}: {} is not within the years 1970 to 2199", subject, text);
    return timestamp + fraction;
}

std::chrono::nanoseconds parse_seconds(std::string_view text, std::string_view subject) {
    constexpr uint64_t max_seconds = 1'000'000'000;
    const std::string_view whole = text.substr(0, text.find_first_not_of(decimal_digits));
    std::string_view rest = text.substr(whole.size());
    std::chrono::nanoseconds duration = consume_fraction(rest);
    if (!whole.empty()) duration += std::chrono::seconds(parse_decimal(whole, subject, max_seconds));
    if (!rest.empty() || duration.count() == 0)
        fail("{}: '{}' is not a positive number of seconds, such as 30 or 0.5", subject, text);
    return duration;
}

}  // namespace reprise
