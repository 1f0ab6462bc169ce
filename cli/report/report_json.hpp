// What the JSON reports have in common.
#pragma once

#include <nlohmann/json.hpp>

#include "tracer/stack_frame.hpp"

namespace reprise {

using ReportJson = nlohmann::ordered_json;

template <typename Item, typename Convert>
ReportJson to_json_array(const std::vector<Item>& items, Convert convert) {
    ReportJson list = ReportJson::array();
    for (const Item& item : items) list.push_back(convert(item));
    return list;
}

inline ReportJson stack_to_json(const Stack& stack) {
    return to_json_array(stack, [](const StackFrame& frame) {
        return ReportJson{{"function", frame.function},
                          {"file", frame.file},
                          {"line", frame.line},
                          {"module", frame.module},
                          {"language", get_language_name(frame.language)}};
    });
}

// Invalid UTF-8 becomes U+FFFD. A negative `indent` gives a single line.
inline std::string format_json(const ReportJson& value, int indent = -1) {
    return value.dump(indent, ' ', false, ReportJson::error_handler_t::replace);
}

inline std::string format_json_document(const ReportJson& document) {
    return format_json(document, 2) + "\n";
}

}  // namespace reprise
