// Queries the JSON that Reprise wrote.
#pragma once

#include <string>

namespace reprise {

// The value at a JSON pointer: a string as it is, anything else as JSON, or "missing".
std::string get_json_value(const std::string& json, const std::string& pointer);

}  // namespace reprise
