#include "sandbox/limits.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/decimal.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace reprise {
namespace {

struct LimitKey {
    std::string_view name;
    uint64_t Limits::* member;
    uint64_t max_value;
};

constexpr std::array limit_keys{
    LimitKey{"mem_mb", &Limits::mem_mb, max_mebibytes},
    LimitKey{"nproc", &Limits::nproc, INT64_MAX},
    LimitKey{"nofile", &Limits::nofile, INT64_MAX},
    LimitKey{"fsize_mb", &Limits::fsize_mb, max_mebibytes},
    LimitKey{"cpu", &Limits::cpu, max_cpu_seconds},
};

std::string_view trim_blanks(std::string_view text) {
    constexpr std::string_view blanks = " \t\v\f";
    text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
    return text.substr(0, text.find_last_not_of(blanks) + 1);
}

// Ends at LF, CRLF or a lone CR, which would otherwise hide the lines that follow a comment.
std::string_view take_line(std::string_view& text) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(line.size());
    if (text.starts_with('\r')) text.remove_prefix(1);
    if (text.starts_with('\n')) text.remove_prefix(1);
    return line;
}

// The assignments of one source, in which no key may come twice.
class LimitAssignments {
public:
    explicit LimitAssignments(Limits& limits) : limits_(limits) {}

    void assign(std::string_view text, const std::string& location) {
        const size_t equals = text.find('=');
        if (equals == std::string_view::npos)
            fail("{}: expected key = value, but found '{}'", location, escape_line(text.substr(0, 60)));
        const LimitKey& key = find_key(trim_blanks(text.substr(0, equals)), location);
        std::string& first_location = locations_[static_cast<size_t>(&key - limit_keys.data())];
        if (!first_location.empty()) fail("{}: {} is repeated, after {}", location, key.name, first_location);
        first_location = location;
        limits_.*key.member = parse_decimal(trim_blanks(text.substr(equals + 1)),
                                            fmt::format("{}: {}", location, key.name), key.max_value);
    }

private:
    static const LimitKey& find_key(std::string_view name, const std::string& location) {
        for (const LimitKey& key : limit_keys)
            if (std::ranges::equal(key.name, name, {}, {},
                                   [](unsigned char byte) { return std::tolower(byte); }))
                return key;
        fail("{}: unknown key '{}'; the keys are mem_mb, nproc, nofile, fsize_mb and cpu", location,
             escape_line(name.substr(0, 60)));
    }

    Limits& limits_;
    std::array<std::string, limit_keys.size()> locations_;
};

}  // namespace

Limits parse_limits(std::string_view text, std::string_view file_name) {
    text = strip_byte_order_mark(text);
    if (text.contains('\0'))
        fail("{}:1: the file has NUL bytes, as UTF-16 does; save it as UTF-8", file_name);

    Limits limits;
    LimitAssignments assignments(limits);
    for (size_t number = 1; !text.empty(); ++number) {
        std::string_view line = take_line(text);
        line = trim_blanks(line.substr(0, line.find('#')));
        if (!line.empty()) assignments.assign(line, fmt::format("{}:{}", file_name, number));
    }
    return limits;
}

Limits read_limits(const std::string& path) { return parse_limits(read_file(path), path); }

Limits override_limits(Limits limits, std::span<const std::string> assignments) {
    LimitAssignments flags(limits);
    for (const std::string& assignment : assignments)
        flags.assign(assignment, "--limit " + shell_quote(assignment));
    return limits;
}

std::string format_limits(const Limits& limits) {
    std::string text;
    for (const LimitKey& key : limit_keys)
        if (limits.*key.member != 0) text += fmt::format("{} = {}\n", key.name, limits.*key.member);
    return text;
}

}  // namespace reprise
