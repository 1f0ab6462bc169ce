#include "tests/machine/shell.hpp"

#include <doctest/doctest.h>
#include <simdjson.h>

namespace reprise {

std::string verify_script(const std::string& script, const CommandSetup& setup) {
    const CommandResult result = run_reprise({"run", "--verify", "--", "sh", "-c", script}, setup);
    CAPTURE(result);
    CHECK(result.status == 0);
    return result.out;
}

Arguments read_uncontrolled(const std::string& json_file) {
    simdjson::dom::parser parser;
    Arguments inputs;
    for (const std::string_view input : parser.load(json_file)["uncontrolled"]) inputs.emplace_back(input);
    return inputs;
}

}  // namespace reprise
