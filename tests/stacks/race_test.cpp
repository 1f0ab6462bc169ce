// `analyze` reports a race at the right line of a script.
#include <doctest/doctest.h>

#include <algorithm>

#include "tests/stacks/script_fixture.hpp"

namespace reprise {
namespace {

// The delayed thread must be inside the race. The other may overtake it before it has entered the script.
void check_race(const std::string& name, const std::string& language, const std::string& function) {
    const ScratchDirectory directory;
    const CommandResult result = run_reprise(Arguments{"analyze", fixed_epoch_flag, "--vary", "schedule",
                                                       "--json", directory / "finding.json", "--"} +
                                                 make_script_command(name),
                                             {.timeout = std::chrono::seconds(580)});
    INFO(result);
    REQUIRE(result.status == 1);
    const std::vector<ReportedFrame> frames =
        find_script_frames(directory.read("finding.json"), "/critical_events/0/stack", name);
    REQUIRE_FALSE(frames.empty());
    CHECK(frames[0].language == language);
    CHECK(frames[0].function == function);
    CHECK(std::ranges::contains(find_marked_lines(name, " RACE"), frames[0].line));
    CHECK(contains(result.err, "at " + function + " (" + name + ":" + std::to_string(frames[0].line) + ")"));
}

}  // namespace

// Each takes about 100 runs of a large runtime, so only `./dev stacks` runs them.
TEST_CASE("Python: a race" * doctest::skip()) { check_race("lost_update.py", "python", "increment"); }
TEST_CASE("Node: a race" * doctest::skip()) { check_race("lost_update.js", "javascript", "increment"); }
TEST_CASE("Java: a race" * doctest::skip()) { check_race("LostUpdate.java", "java", "LostUpdate.run"); }

}  // namespace reprise
