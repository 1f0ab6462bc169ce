#include "base/decimal.hpp"

#include <charconv>

#include "base/error.hpp"
#include "base/text.hpp"

namespace reprise {

uint64_t parse_decimal(std::string_view text, std::string_view subject, uint64_t max_value) {
    if (text.empty()) fail("{}: the value is missing", subject);
    uint64_t number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    const std::string excerpt = escape_line(text.substr(0, 60));
    if (end == text.end()) {
        if (error == std::errc() && number <= max_value) return number;
        fail("{}: {} is too large; the maximum is {}", subject, excerpt, max_value);
    }
    const char* cause = end == text.begin() ? "is not a number" : "has trailing text";
    if (text[0] == '+' || text[0] == '-') cause = "has a sign";
    if (*end == '.') cause = "has a fraction";
    fail("{}: '{}' {}; expected a decimal integer", subject, excerpt, cause);
}

}  // namespace reprise
