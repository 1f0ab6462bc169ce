// Tokenizing helpers for paths and /proc files.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

namespace reprise {

// Returns the text before the next `separator`, and removes it and the separator from `text`.
inline std::string_view take_until(std::string_view& text, char separator) {
    const std::string_view part = text.substr(0, text.find(separator));
    text.remove_prefix(std::min(part.size() + 1, text.size()));
    return part;
}

template <typename T>
std::optional<T> parse_number(std::string_view text, int base = 10) {
    T number{};
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base);
    return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

// The rest of the first line that starts with `label`.
inline std::string_view find_labeled_value(std::string_view text, std::string_view label) {
    while (!text.empty())
        if (const std::string_view line = take_until(text, '\n'); line.starts_with(label))
            return line.substr(label.size());
    return {};
}

// The number that follows `label` and any blanks, as in "VmRSS:  1024 kB". Zero if there is none.
inline int64_t find_labeled_number(std::string_view text, std::string_view label) {
    std::string_view value = find_labeled_value(text, label);
    value.remove_prefix(std::min(value.find_first_not_of(" \t"), value.size()));
    return parse_number<int64_t>(take_until(value, ' ')).value_or(0);
}

}  // namespace reprise
