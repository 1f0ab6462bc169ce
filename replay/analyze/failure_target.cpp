#include "replay/analyze/failure_target.hpp"

#include <cctype>

#include "base/error.hpp"

namespace reprise {
namespace {

// Inside brackets glibc treats a backslash as a literal.
std::string escape_in_brackets(char escaped, std::string_view subject) {
    switch (escaped) {
        case 'd': return "[:digit:]";
        case 'w': return "[:alnum:]_";
        case 's': return "[:space:]";
        case 'n': return "\n";
        case 't': return "\t";
        default:
            if (std::isalnum(static_cast<unsigned char>(escaped)) != 0)
                fail("{}: \\{} is not valid in a bracket expression", subject, escaped);
            return fmt::format("[.{}.]", escaped);
    }
}

// Outside brackets glibc supports \w, \s and \b, but treats \d and the newline escape as letters.
std::string escape_outside_brackets(char escaped) {
    switch (escaped) {
        case 'd': return "[0-9]";
        case 'D': return "[^0-9]";
        case 'n': return "\n";
        case 't': return "\t";
        default: return {'\\', escaped};
    }
}

std::string to_posix_syntax(std::string_view text, std::string_view subject) {
    std::string posix;
    int depth = 0;  // of brackets: 2 within such as [:alpha:]
    for (size_t index = 0; index < text.size(); index++) {
        if (text[index] == '\\' && index + 1 < text.size()) {
            const char escaped = text[++index];
            posix += depth > 0 ? escape_in_brackets(escaped, subject) : escape_outside_brackets(escaped);
            continue;
        }
        if (text[index] == '[' && (depth == 0 || text.substr(index).starts_with("[:"))) depth++;
        if (text[index] == ']' && depth > 0) depth--;
        posix += text[index];
    }
    return posix;
}

}  // namespace

Pattern::Pattern(std::string_view text, std::string_view subject) {
    auto compiled = std::make_unique<regex_t>();
    if (const int error =
            ::regcomp(compiled.get(), to_posix_syntax(text, subject).c_str(), REG_EXTENDED | REG_NEWLINE)) {
        std::array<char, 128> cause{};
        ::regerror(error, compiled.get(), cause.data(), cause.size());
        fail("{}: '{}' is not an extended regular expression: {}", subject, text, cause.data());
    }
    compiled_.reset(compiled.release(),
                    [](regex_t* done) { ::regfree(std::unique_ptr<regex_t>(done).get()); });
}

bool Pattern::occurs_in(std::string_view text) const {
    regmatch_t range{0, static_cast<regoff_t>(text.size())};
    return ::regexec(compiled_.get(), text.empty() ? "" : text.data(), 0, &range, REG_STARTEND) == 0;
}

std::string Pattern::find_match(const std::string& text) const {
    regmatch_t range{};
    if (::regexec(compiled_.get(), text.c_str(), 1, &range, 0) != 0) return {};
    return text.substr(static_cast<size_t>(range.rm_so), static_cast<size_t>(range.rm_eo - range.rm_so));
}

bool TargetMatcher::on_output(Stream stream, std::string_view bytes) {
    constexpr size_t max_kept = 1 << 20;
    constexpr size_t overlap = 64 << 10;
    const auto index = static_cast<size_t>(stream);
    std::string& recent = recent_.at(index);
    recent += bytes;
    if (recent.size() <= max_kept) return true;

    // Cut at line boundaries where possible, so that ^ and $ match correctly.
    const auto line_start_before = [&](size_t offset) {
        const size_t newline = recent.rfind('\n', offset);
        return newline != std::string::npos && offset - newline < overlap ? newline + 1 : offset;
    };
    if (const std::optional<Pattern>& pattern = target_.patterns.at(index);
        pattern && !had_pattern_.at(index))
        had_pattern_.at(index) = pattern->occurs_in({recent.data(), line_start_before(recent.size())});
    recent.erase(0, line_start_before(recent.size() - overlap));
    return true;
}

bool TargetMatcher::has_pattern(size_t stream) const {
    const std::optional<Pattern>& pattern = target_.patterns.at(stream);
    return !pattern || had_pattern_.at(stream) || pattern->occurs_in(recent_.at(stream));
}

bool TargetMatcher::matches(const RunResult& result) const {
    return target_.matches_exit(result) && has_pattern(0) && has_pattern(1);
}

std::vector<std::string> TargetMatcher::get_last_lines(Stream stream) const {
    constexpr size_t max_lines = 6;
    constexpr size_t max_line_length = 200;
    std::string_view rest = recent_.at(static_cast<size_t>(stream));
    std::vector<std::string> lines;
    while (!rest.empty() && lines.size() < max_lines) {
        if (rest.ends_with('\n')) rest.remove_suffix(1);
        const size_t start = rest.rfind('\n') + 1;
        lines.emplace(lines.begin(), rest.substr(start, max_line_length));
        rest = rest.substr(0, start);
    }
    return lines;
}

}  // namespace reprise
