#include "tests/stacks/script_fixture.hpp"

#include <doctest/doctest.h>

#include <fstream>

#include "tests/support/fixtures.hpp"
#include "tests/support/json.hpp"

namespace reprise {

Arguments make_script_command(const std::string& name, const Arguments& options) {
    const std::string path = get_fixture_path("stacks/" + name);
    if (name.ends_with(".py")) return Arguments{"python3", "-S", "-B"} + options + Arguments{path};
    if (name.ends_with(".js")) return Arguments{"node"} + options + Arguments{path};
    static const ScratchDirectory classes;
    const std::string class_name = name.substr(0, name.find('.'));
    if (!classes.exists(class_name + ".class"))
        REQUIRE(run_native({"javac", "-d", classes.path(), path}).status == 0);
    return Arguments{"java", "-XX:-UsePerfData", "-XX:+UseSerialGC", "-cp", classes.path()} + options +
           Arguments{class_name};
}

std::vector<int> find_marked_lines(const std::string& name, std::string_view marker) {
    std::ifstream source(get_fixture_path("stacks/" + name));
    std::vector<int> numbers;
    std::string line;
    for (int number = 1; std::getline(source, line); number++)
        if (line.contains(marker)) numbers.push_back(number);
    return numbers;
}

std::vector<ReportedFrame> find_script_frames(const std::string& json, const std::string& stack,
                                              const std::string& name) {
    std::vector<ReportedFrame> frames;
    for (int depth = 0;; depth++) {
        const auto get_field = [&](const char* key) {
            return get_json_value(json, stack + "/" + std::to_string(depth) + "/" + key);
        };
        if (get_field("file") == "missing") return frames;
        if (get_field("file").ends_with(name))
            frames.push_back({get_field("language"), get_field("function"), std::stoi(get_field("line"))});
    }
}

}  // namespace reprise
