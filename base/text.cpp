#include "base/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>

namespace reprise {
namespace {

struct Utf8Character {
    char32_t code = 0;
    size_t length = 0;
};

Utf8Character decode_utf8(std::string_view bytes) {
    if (bytes.empty()) return {};
    const auto lead = static_cast<uint8_t>(bytes[0]);
    if (lead < 0x80) return {lead, 1};
    if (lead < 0xc2 || lead > 0xf4) return {};
    const size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    if (bytes.size() < length) return {};
    char32_t code = lead & (0x7fU >> length);
    for (const char byte : bytes.substr(1, length - 1)) {
        if ((byte & 0xc0) != 0x80) return {};
        code = code << 6 | static_cast<char32_t>(byte & 0x3f);
    }
    const bool overlong = (length == 3 && code < 0x800) || (length == 4 && code < 0x10000);
    const bool surrogate = code >= 0xd800 && code <= 0xdfff;
    if (overlong || surrogate || code > 0x10ffff) return {};
    return {code, length};
}

bool is_safe_to_print(char32_t code) {
    const bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
    const bool moves_text = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return !control && !moves_text;
}

std::string escape_byte(char byte) {
    switch (byte) {
        case '\n': return "\\n";
        case '\r': return "\\r";
        case '\t': return "\\t";
        default: return fmt::format("\\x{:02x}", static_cast<uint8_t>(byte));
    }
}

std::string escape_except(std::string_view bytes, std::string_view unescaped) {
    std::string text;
    text.reserve(bytes.size());
    while (!bytes.empty()) {
        const auto [code, length] = decode_utf8(bytes);
        const bool keep = length != 0 && (is_safe_to_print(code) || unescaped.contains(bytes[0]));
        text += keep ? bytes.substr(0, length) : std::string_view(escape_byte(bytes[0]));
        bytes.remove_prefix(keep ? length : 1);
    }
    return text;
}

bool needs_no_quotes(char byte) {
    const bool letter = (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z');
    const bool digit = byte >= '0' && byte <= '9';
    return letter || digit || std::string_view("_-+=.,:/@%").contains(byte);
}

}  // namespace

size_t get_utf8_length(std::string_view bytes) { return decode_utf8(bytes).length; }

std::string_view strip_byte_order_mark(std::string_view text) {
    constexpr std::string_view mark = "\uFEFF";
    return text.substr(text.starts_with(mark) ? mark.size() : 0);
}

std::string escape_line(std::string_view bytes) { return escape_except(bytes, ""); }

std::string escape_lines(std::string_view bytes) { return escape_except(bytes, "\n"); }

std::string shell_quote(std::string_view word) {
    if (!word.empty() && std::ranges::all_of(word, needs_no_quotes)) return std::string(word);
    const bool printable = escape_line(word) == word;
    std::string body;
    for (const char byte : word) {
        if (byte == '\'') {
            body += printable ? R"('\'')" : R"(\')";
        } else if (byte == '\\' && !printable) {
            body += R"(\\)";
        } else {
            body += byte;
        }
    }
    return fmt::format("{}'{}'", printable ? "" : "$", escape_line(body));
}

std::string shell_join(std::span<const std::string> words) {
    std::string line;
    for (const std::string& word : words) {
        if (!line.empty()) line += ' ';
        line += shell_quote(word);
    }
    return line;
}

std::string posix_shell_join(std::span<const std::string> words) {
    if (std::ranges::all_of(words, [](const std::string& word) { return escape_line(word) == word; }))
        return shell_join(words);
    std::string format;
    for (const std::string& word : words) {
        format += format.empty() ? "" : " ";
        if (!word.empty() && std::ranges::all_of(word, needs_no_quotes) && !word.contains('%')) {
            format += word;
            continue;
        }
        // Double quotes need no escape within the single quotes of the format.
        format += '"';
        for (const char byte : word) {
            if (std::string_view("\"$`\\").contains(byte)) format += R"(\\)";
            if (byte == '\n') {
                format += R"(\n)";
            } else if (byte < ' ' || byte > '~' || std::string_view("'%\\").contains(byte)) {
                format += fmt::format("\\{:03o}", static_cast<uint8_t>(byte));
            } else {
                format += byte;
            }
        }
        format += '"';
    }
    return fmt::format(R"sh(eval "$(printf '{}')")sh", format);
}

}  // namespace reprise
