#include "base/json_writer.hpp"

#include <fmt/core.h>

#include <cstdint>
#include <utility>

#include "base/text.hpp"

namespace reprise {

void JsonWriter::write_token(std::string_view token) {
    if (std::exchange(needs_comma_, true)) output_ += ',';
    output_ += token;
}

JsonWriter& JsonWriter::write_key(std::string_view key) {
    write_string(key);
    output_ += ':';
    needs_comma_ = false;
    return *this;
}

bool JsonWriter::write_string(std::string_view text) {
    write_token("\"");
    bool is_valid = true;
    for (size_t offset = 0; offset < text.size(); ++offset) {
        const auto byte = static_cast<uint8_t>(text[offset]);
        if (byte == '"' || byte == '\\') output_ += '\\';
        if (byte < 0x20 || byte == 0x7f) {
            output_ += fmt::format("\\u{:04x}", byte);
        } else if (byte < 0x80) {
            output_ += text[offset];
        } else if (const size_t length = get_utf8_length(text.substr(offset))) {
            output_ += text.substr(offset, length);
            offset += length - 1;
        } else {
            output_ += "\uFFFD";
            is_valid = false;
        }
    }
    output_ += '"';
    return is_valid;
}

}  // namespace reprise
