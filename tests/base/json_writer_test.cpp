#include "base/json_writer.hpp"

#include <doctest/doctest.h>

#include <cstdint>
#include <vector>

namespace reprise {
namespace {

TEST_CASE("the JSON writer separates nested and empty values") {
    std::string output;
    JsonWriter json(output);
    json.write_object([&] {
        json.write_key("rows").write_array(
            std::vector<std::vector<int64_t>>{{}, {INT64_MIN, 2}}, [&](const auto& row) {
                json.write_array(row, [&](int64_t number) { json.write_integer(number); });
            });
        json.write_key("empty").write_object([] {});
        json.write_key("flag").write_boolean(false);
        json.write_key("absent").write_null();
    });
    CHECK(output == R"({"rows":[[],[-9223372036854775808,2]],"empty":{},"flag":false,"absent":null})");
}

TEST_CASE("the JSON writer escapes strings and reports invalid UTF-8") {
    std::string output;
    CHECK(JsonWriter(output).write_string("\"\\\n\x7f é"));
    CHECK(output == R"("\"\\\u000a\u007f é")");
    output.clear();
    CHECK_FALSE(JsonWriter(output).write_string("x\xc3"));
    CHECK(output == "\"x\uFFFD\"");
}

}  // namespace
}  // namespace reprise
