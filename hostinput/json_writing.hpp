// The JSON of host inputs, for the side log, the set and documents that embed the set.
#pragma once

#include "base/json_writer.hpp"
#include "hostinput/input_set.hpp"

namespace reprise {

// Also writes `path_hex` if `path` is not UTF-8.
void write_path_members(JsonWriter& json, std::string_view key, std::string_view path);

// The set's digest depends on the keys and their order.
void write_identity_members(JsonWriter& json, const HostFileIdentity& identity);

// Writes nothing if `content` is absent.
void write_content_member(JsonWriter& json, const std::optional<Sha256Digest>& content);

void write_json(JsonWriter& json, const HostInputSet& set);
void write_json(JsonWriter& json, std::span<const HostInputChange> changes);

}  // namespace reprise
