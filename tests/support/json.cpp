#include "tests/support/json.hpp"

#include <simdjson.h>

namespace reprise {

std::string get_json_value(const std::string& json, const std::string& pointer) {
    simdjson::dom::parser parser;
    simdjson::dom::element element;
    if (parser.parse(json).at_pointer(pointer).get(element) != simdjson::SUCCESS) return "missing";
    return element.is_string() ? std::string(element.get_string().value()) : simdjson::minify(element);
}

}  // namespace reprise
