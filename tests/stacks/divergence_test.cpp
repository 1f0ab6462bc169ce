// A divergence is reported at the right lines of a script, in each execution tier of its runtime.
#include <doctest/doctest.h>

#include <filesystem>

#include "tests/stacks/script_fixture.hpp"
#include "tests/support/json.hpp"

namespace reprise {
namespace {

// Verifies a fixture that reads `input`, whose content changes at the end of the first run. The runs diverge
// at the read, since the size and the mtime stay the same. Returns the verification's streams.
CommandResult check_divergence(const std::string& name, const Arguments& command, const std::string& language,
                               const std::vector<std::string>& functions) {
    const ScratchDirectory directory, reports;
    directory.write("input", "old");
    RunningCommand verification(
        make_reprise_command(Arguments{"run", "--verify", "--verify-json", reports / "verdict.json", "--",
                                       "sh", "-c", R"("$@"; : >"$0"; read -r _)", reports / "finished"} +
                             command),
        {.cwd = directory.path()});
    for (int tries = 0; !reports.exists("finished"); tries++) {
        if (tries == 12'000) FAIL("the first run did not finish");
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    const auto mtime = std::filesystem::last_write_time(directory / "input");
    std::filesystem::last_write_time(directory.write("input", "new"), mtime);
    verification.write("\n");
    CommandResult result = verification.finish();
    INFO(result);

    const std::vector<ReportedFrame> frames =
        find_script_frames(reports.read("verdict.json"), "/first_divergence/stack", name);
    const std::vector<int> lines = find_marked_lines(name, " FRAME");
    REQUIRE(frames.size() == functions.size());
    for (size_t i = 0; i < frames.size(); i++) {
        CHECK(frames[i].language == language);
        CHECK(frames[i].function == functions[i]);
        CHECK(frames[i].line == lines.at(i));
    }
    CHECK(get_json_value(reports.read("verdict.json"), "/first_divergence/stack/0/language") == "native");
    CHECK(contains(result.err, "at " + functions[0] + " (" + name + ":" + std::to_string(lines[0]) + ") < "));
    return result;
}

CommandResult check_node_divergence(const Arguments& options, const std::string& warm_up_count) {
    return check_divergence("reader.js", make_script_command("reader.js", options) + Arguments{warm_up_count},
                            "javascript", {"load", "getSize", "main", "<anonymous>"});
}

CommandResult check_java_divergence(const Arguments& options, const std::string& warm_up_count) {
    return check_divergence("Reader.java",
                            make_script_command("Reader.java", options) + Arguments{warm_up_count}, "java",
                            {"Reader$Configuration.load", "Reader.getSize", "Reader.main"});
}

}  // namespace

TEST_CASE("Python: a divergence") {
    const CommandResult result =
        check_divergence("reader.py", make_script_command("reader.py"), "python",
                         {"Configuración.load", "generate_sizes", "main", "<module>"});
    CHECK(contains(result.err, "<module> (reader.py:21), inside Path"));
}

TEST_CASE("Node: a divergence in the interpreter and in baseline code") {
    CHECK(contains(check_node_divergence({"--no-sparkplug"}, "0").err, "inside readFileSync (node:fs:"));
    check_node_divergence({"--always-sparkplug"}, "0");
}

TEST_CASE("Node: a divergence in optimized and inlined code") {
    const Arguments options{"--no-concurrent-recompilation", "--trace-opt",
                            "--invocation-count-for-turbofan=100"};
    CHECK(contains(check_node_divergence(options + Arguments{"--no-turbofan", "--no-maglev-osr"}, "2000").out,
                   "(target MAGLEV)"));
    CHECK(
        contains(check_node_divergence(options + Arguments{"--no-maglev"}, "2000").out, "(target TURBOFAN"));
}

TEST_CASE("Java: a divergence in the interpreter") { check_java_divergence({"-Xint"}, "0"); }

TEST_CASE("Java: a divergence in compiled and inlined code") {
    const Arguments options{"-Xbatch", "-XX:+PrintCompilation", "-XX:CompileThreshold=500"};
    for (const char* compiler : {"-XX:TieredStopAtLevel=1", "-XX:-TieredCompilation"})
        CHECK(contains(check_java_divergence(options + Arguments{compiler}, "1500").out, "Reader::getSize"));
}

}  // namespace reprise
