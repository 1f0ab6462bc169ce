// Writes compact JSON without building a document first, for output that can have millions of values.
#pragma once

#include <concepts>
#include <string>
#include <string_view>

namespace reprise {

// Appends one value to a string. The released host input digest hashes this output, so keep its format.
class JsonWriter {
public:
    explicit JsonWriter(std::string& output) : output_(output) {}

    void write_object(std::invocable auto write_members) { write_enclosed('{', write_members, '}'); }
    void write_array(const auto& items, auto write_item) {
        const auto write_items = [&] {
            for (const auto& item : items) write_item(item);
        };
        write_enclosed('[', write_items, ']');
    }

    // The member's value must be written next.
    JsonWriter& write_key(std::string_view key);

    // Replaces each byte that is not valid UTF-8 with U+FFFD, and returns false if there was one.
    bool write_string(std::string_view text);
    void write_integer(std::integral auto number) { write_token(std::to_string(number)); }
    void write_boolean(bool flag) { write_token(flag ? "true" : "false"); }
    void write_null() { write_token("null"); }

private:
    void write_token(std::string_view token);
    void write_enclosed(char opening, auto& write_content, char closing) {
        write_token({&opening, 1});
        needs_comma_ = false;
        write_content();
        output_ += closing;
        needs_comma_ = true;
    }

    std::string& output_;
    bool needs_comma_ = false;
};

}  // namespace reprise
