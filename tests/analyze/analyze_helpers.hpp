// Runs `reprise analyze`, and reads its JSON.
#pragma once

#include <doctest/doctest.h>

#include "tests/support/command.hpp"
#include "tests/support/fixtures.hpp"
#include "tests/support/json.hpp"

namespace reprise {

struct AnalyzeResult : CommandResult {
    std::string json;
    Arguments reproduce;
    std::vector<int> lines;  // of each critical event's innermost frame in the fixture; zero if it has none

    std::string get_json(const std::string& pointer) const { return get_json_value(json, pointer); }
};

// Returns the command that runs a fixture, such as "flaky/lock_order.c".
Arguments make_fixture_command(const std::string& name);

// Uses a fixed epoch, so that the baseline run is always the same.
AnalyzeResult run_analyze(const Arguments& command, const Arguments& options = {},
                          const CommandSetup& setup = {});

}  // namespace reprise
