// What the tests of a plain `reprise run` share.
#pragma once

#include <doctest/doctest.h>

#include "tests/support/command.hpp"

namespace reprise {

// The arguments of `reprise` that run a shell script.
inline Arguments make_run_arguments(const Arguments& options, const std::string& script) {
    return Arguments{"run"} + options + Arguments{"--", "sh", "-c", script};
}

// Returns the script's stdout. The run must exit 0 with an empty stderr.
inline std::string get_script_output(const Arguments& options, const std::string& script,
                                     const CommandSetup& setup = {}) {
    const CommandResult result = run_reprise(make_run_arguments(options, script), setup);
    CAPTURE(result);
    CHECK(result.status == 0);
    CHECK(result.err.empty());
    return result.out;
}

}  // namespace reprise
