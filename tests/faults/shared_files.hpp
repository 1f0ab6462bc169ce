// Files that a guest and the user both work on, with a state directory that outlasts each invocation.
#pragma once

#include <doctest/doctest.h>

#include "base/files.hpp"
#include "tests/support/command.hpp"

namespace reprise {

struct SharedFiles {
    ScratchDirectory files;
    ScratchDirectory external_directory;
    CommandSetup setup{.cwd = files.path(),
                       .environment = {"REPRISE_STATE_DIR=" + external_directory / "state"}};

    // Runs `script` natively and returns its stdout.
    std::string run_shell(const std::string& script) const {
        const CommandResult result = run_native({"sh", "-ec", script}, setup);
        CAPTURE(result);
        REQUIRE(result.status == 0);
        return result.out;
    }

    // Returns the content of the file whose path follows `prefix` on a line of stderr.
    static std::string read_reported_file(const CommandResult& result, std::string_view prefix) {
        const size_t found = result.err.find(prefix);
        REQUIRE(found != std::string::npos);
        const size_t start = found + prefix.size();
        return read_file(result.err.substr(start, result.err.find('\n', start) - start));
    }
};

}  // namespace reprise
