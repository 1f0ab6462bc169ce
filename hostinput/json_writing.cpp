#include "hostinput/json_writing.hpp"

namespace reprise {
namespace {

void write_json(JsonWriter& json, const HostInput& input) {
    json.write_object([&] {
        write_path_members(json, "path", input.path);
        write_identity_members(json, input.identity);
        write_content_member(json, input.content);
    });
}

void write_optional_input(JsonWriter& json, const std::optional<HostInput>& input) {
    input ? write_json(json, *input) : json.write_null();
}

std::string format_as_json(const auto& value) {
    std::string output;
    JsonWriter json(output);
    write_json(json, value);
    return output;
}

}  // namespace

void write_path_members(JsonWriter& json, std::string_view key, std::string_view path) {
    if (!json.write_key(key).write_string(path)) json.write_key("path_hex").write_string(to_hex(path));
}

void write_identity_members(JsonWriter& json, const HostFileIdentity& identity) {
    json.write_key("dev").write_integer(identity.dev);
    json.write_key("ino").write_integer(identity.ino);
    json.write_key("size").write_integer(identity.size);
    json.write_key("mtime_sec").write_integer(identity.mtime_sec);
    json.write_key("mtime_nsec").write_integer(identity.mtime_nsec);
}

void write_content_member(JsonWriter& json, const std::optional<Sha256Digest>& content) {
    if (content) json.write_key("content").write_string(to_hex(*content));
}

void write_json(JsonWriter& json, const HostInputSet& set) {
    json.write_object([&] {
        json.write_key("digest").write_string(to_hex(set.digest()));
        json.write_key("files").write_array(set.files(),
                                            [&](const HostInput& file) { write_json(json, file); });
    });
}

void write_json(JsonWriter& json, std::span<const HostInputChange> changes) {
    json.write_array(changes, [&](const HostInputChange& change) {
        json.write_object([&] {
            write_path_members(json, "path", change.path);
            write_optional_input(json.write_key("recorded"), change.recorded);
            write_optional_input(json.write_key("now"), change.now);
        });
    });
}

std::string to_json(const HostInput& input) { return format_as_json(input); }
std::string to_json(const HostInputSet& set) { return format_as_json(set); }
std::string to_json(std::span<const HostInputChange> changes) { return format_as_json(changes); }

}  // namespace reprise
