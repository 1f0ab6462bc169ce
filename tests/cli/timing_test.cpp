// How --timing appears in verdicts, summaries, logs, hints and the commands that repeat a run.
#include "tests/cli/run_helpers.hpp"
#include "tests/support/fixtures.hpp"
#include "tests/support/json.hpp"

namespace reprise {

TEST_CASE("the verdict and the summary name the timing mode") {
    for (const std::string timing : {"virtual", "real"}) {
        const ScratchDirectory directory;
        const CommandResult result = run_reprise(
            make_run_arguments(
                {"--timing", timing, "--verify", "--verify-json=verdict", "--summary-json=summary"}, "true"),
            {.cwd = directory.path()});
        INFO(result);
        CHECK(result.status == 0);
        CHECK(get_json_value(directory.read("verdict"), "/timing") == timing);
        CHECK(get_json_value(directory.read("summary"), "/timing") == timing);
        CHECK(contains(result.err, "run 2 was given run 1's timing") == (timing == "real"));
    }
}

TEST_CASE("run 2 of a verification repeats the data races of run 1 under real timing") {
    const CommandResult result = run_reprise(
        {"run", "--verify", "--timing=real", "--", compile_guest("timing/race_memory_counter.c")});
    INFO(result);
    CHECK(result.status == 0);
    CHECK(contains(result.err, "Determinism verified"));
    CHECK(contains(result.err, "Forced preemptions"));
}

TEST_CASE("log-diff lists --timing among the settings that differ") {
    const ScratchDirectory directory;
    const CommandSetup setup{.cwd = directory.path()};
    for (const std::string timing : {"virtual", "real"})
        get_script_output({"--timing", timing, "--log-file", timing}, "true", setup);
    const CommandResult result = run_reprise({"log-diff", "virtual", "real"}, setup);
    INFO(result);
    CHECK(contains(result.out + result.err, "--timing: not set, then real"));
}

TEST_CASE("a failed run suggests --timing real only where that flag applies") {
    const ScratchDirectory directory;
    const auto has_hint = [&](const Arguments& options, const std::string& script) {
        return contains(run_reprise(make_run_arguments(options, script), {.cwd = directory.path()}).err,
                        timing_hint_line);
    };
    CHECK(has_hint({"--record-preemptions-to=schedule"}, "exit 3"));
    CHECK(has_hint({"--verify"}, "exit 3"));
    CHECK(!has_hint({}, "true"));
    CHECK(!has_hint({"--timing=real"}, "exit 3"));
    CHECK(!has_hint({"--chaos"}, "exit 3"));
    CHECK(!has_hint({"--replay-schedule-from=schedule"}, "exit 3"));
}

TEST_CASE("the flags that repeat a run include real timing") {
    const CommandResult result = run_reprise(make_run_arguments({"--timing=real"}, "exit 3"));
    INFO(result);
    CHECK(contains(result.err, " --timing real\n  its event times will differ"));
}

TEST_CASE("the reproduce command of an analysis with network access keeps virtual timing") {
    const ScratchDirectory directory;
    const CommandResult result = run_reprise({"analyze", "--network=host", "--vary=entropy", "--seed=0",
                                              "--json=finding", "--", "bash", "-c", "((SRANDOM % 2))"},
                                             {.cwd = directory.path()});
    INFO(result);
    CHECK(contains(get_json_value(directory.read("finding"), "/reproduce"), R"("--timing","virtual")"));
}

}  // namespace reprise
