// The options of `reprise analyze`, and what it leaves behind.
#include <csignal>
#include <cstring>

#include "tests/analyze/analyze_helpers.hpp"

namespace reprise {
namespace {

// Prints `rare` for one seed in sixteen.
Arguments make_rarely_failing_command(const std::string& status) {
    return {compile_c_guest(R"(
        #include <stdio.h>
        #include <stdlib.h>
        #include <sys/random.h>
        int main(int count, char** words) {
            unsigned char byte;
            getrandom(&byte, 1, 0);
            if (byte % 16 != 7) return 0;
            puts("rare 42");
            fputs("oh", stderr);
            return atoi(words[1]);
        })"),
            status};
}

}  // namespace

TEST_CASE("two half ranges find what the whole does") {
    const Arguments command = make_rarely_failing_command("1");
    const AnalyzeResult whole = run_analyze(command, {"--seeds", "101..180"});
    REQUIRE_MESSAGE(whole.status == 1, whole);
    const int seed = std::stoi(whole.get_json("/seed"));
    REQUIRE(seed > 101);
    CHECK(run_analyze(command, {"--seeds", "101.." + std::to_string(seed - 1)}).status == 0);
    const AnalyzeResult upper = run_analyze(command, {"--seeds", std::to_string(seed) + "..180"});
    for (const char* key : {"/seed", "/factor", "/critical_events", "/reproduce"})
        CHECK(upper.get_json(key) == whole.get_json(key));
    CHECK(
        run_reprise(Arguments{"run", "--chaos", "--seed", whole.get_json("/seed"), "--"} + command).status ==
        1);
}

TEST_CASE("all conditions of a target must match") {
    CHECK(run_analyze(make_rarely_failing_command("0"), {"--target-stdout", "^rare \\d+$"})
              .get_json("/factor") == "entropy");
    CHECK(run_analyze(make_rarely_failing_command("3"), {"--target-exit-code", "3", "--target-stderr", "oh"})
              .status == 1);
    const AnalyzeResult other =
        run_analyze(make_rarely_failing_command("3"), {"--seeds", "101..180", "--target-exit-code", "4"});
    CHECK(other.status == 0);
    CHECK(contains(other.err, "without matching the --target options"));
    CHECK(run_analyze({"sh", "-c", "echo early; seq 400000"}, {"--seeds", "1..1", "--target-stdout", "early"})
              .status == 1);
}

TEST_CASE("an escape in brackets means what it does elsewhere") {
    const auto status_for = [](const std::string& pattern) {
        return run_analyze({"echo", "5 a-b c]"}, {"--seeds", "1..1", "--target-stdout", pattern}).status;
    };
    CHECK(status_for(R"(^[[:alpha:]\d] [\w\-.]+ [^\]][\]]$)") == 1);
    CHECK(status_for(R"(c[^\]])") == 0);
    CHECK(status_for(R"([\D])") == 125);
}

TEST_CASE("--vary confines the search") {
    const AnalyzeResult found =
        run_analyze(make_rarely_failing_command("1"), {"--seeds", "1..40", "--vary", "clock"});
    CHECK(found.status == 0);
    CHECK(contains(found.err, "Varied: clock."));
}

TEST_CASE("a command that always fails is reported, and the disk is restored") {
    const ScratchDirectory directory;
    directory.write("log", "old\n");
    directory.write("input", "");
    const AnalyzeResult found =
        run_analyze({"sh", "-c", "read word && rm input && echo new >> log && mkdir made && exit $word"},
                    {"--seeds", "1..3", "-e", "A=b"}, {.cwd = directory.path(), .input = "7\n"});
    INFO(found);
    CHECK(found.status == 1);
    CHECK(found.get_json("/factor") == "always");
    CHECK(found.get_json("/exit_status") == "7");
    CHECK(contains(found.get_json("/reproduce"), R"("run","-e","A","--epoch")"));
    CHECK(found.get_json("/reproduce_variables/0") == "A");
    CHECK(directory.read("log") == "old\n");
    CHECK(directory.exists("input"));
    CHECK(!directory.exists("made"));
}

TEST_CASE("a failing baseline run is explained by a passing run") {
    const AnalyzeResult found = run_analyze({"sh", "-c", "touch a b; test $(ls -U | head -1) = b"});
    CHECK_MESSAGE(found.get_json("/factor") == "directory_order", found);
    CHECK(run_native(found.reproduce).status == 1);
}

TEST_CASE("an interrupted analysis undoes its run") {
    const ScratchDirectory directory;
    const ScratchDirectory external_directory;
    RunningCommand analysis(make_reprise_command({"analyze", "--json", external_directory / "finding.json",
                                                  "--", "sh", "-c", "echo > made; read line"}),
                            {.cwd = directory.path(), .keep_input = true});
    while (!directory.exists("made")) std::this_thread::yield();
    analysis.send_signal(SIGTERM);
    CHECK(analysis.finish().status == 128 + SIGTERM);
    CHECK(!directory.exists("made"));
    CHECK(contains(external_directory.read("finding.json"), R"("found": null)"));
}

TEST_CASE("a finding is printed and saved at once, and survives any end of the analysis") {
    // Once the finding is saved, the command blocks on its stdin.
    for (const int signal : {SIGTERM, SIGKILL}) {
        const ScratchDirectory directory;
        RunningCommand analysis(
            make_reprise_command({"analyze", "--vary", "cpu_count", "--json", "finding.json", "--", "sh",
                                  "-c",
                                  "grep -q '\"found\": true' finding.json && read line; test $(nproc) != 2"}),
            {.cwd = directory.path(), .keep_input = true});
        CHECK(
            contains(analysis.wait_for_stderr("--vary cpu_count=3"), "seed 3 fails (exit 1); to reproduce"));
        analysis.send_signal(signal);
        CHECK(analysis.finish().status == 128 + signal);
        const std::string json = directory.read("finding.json");
        CHECK(get_json_value(json, "/seed") == "3");
        CHECK(get_json_value(json, "/complete") == "false");
        CHECK(contains(get_json_value(json, "/reproduce"), "cpu_count=3"));
    }
}

TEST_CASE("a failing baseline run is announced before the search ends") {
    RunningCommand analysis(
        make_reprise_command({"analyze", "--seeds", "1..99999999", "--", "sh", "-c", "echo broken; exit 3"}));
    CHECK(contains(analysis.wait_for_stderr("| broken"), "the baseline run fails (exit 3)"));
}

TEST_CASE("--time-limit ends a search, or a baseline run, that would go on") {
    const AnalyzeResult blocked =
        run_analyze({"sh", "-c", "read line"}, {"--time-limit", "0.2"}, {.keep_input = true});
    CHECK(blocked.status == 124);
    CHECK(blocked.get_json("/found") == "null");
    // On a loaded host, the baseline run may be what the limit ends.
    const AnalyzeResult endless = run_analyze({"true"}, {"--time-limit", "1", "--seeds", "1..99999999"});
    CHECK(contains(endless.err, endless.status == 0 ? "ended at its time limit" : "did not end in time"));
}

TEST_CASE("--no-minimize stops at the failing seed") {
    const AnalyzeResult found =
        run_analyze(make_rarely_failing_command("1"), {"--no-minimize", "--jobs", "1"});
    CHECK(found.status == 1);
    CHECK(std::stoi(found.get_json("/runs")) == std::stoi(found.get_json("/seed")) + 1);
    CHECK(run_native(found.reproduce).status == 1);
}

TEST_CASE("parallel jobs find the seed that one job does, and leave the disk alone") {
    const ScratchDirectory directory;
    const Arguments command{"sh", "-c", "test $(nproc) != 64 || { echo failed >> log; false; }"};
    const AnalyzeResult found =
        run_analyze(command, {"--jobs", "3", "--vary", "cpu_count"}, {.cwd = directory.path()});
    CHECK(found.get_json("/seed") == "11");
    CHECK(found.get_json("/factor") == "cpu_count");
    CHECK(!directory.exists("log"));
}

TEST_CASE("the printed command works in a POSIX shell") {
    const AnalyzeResult found = run_analyze(
        {"sh", "-c", "printf %s \"$0\"\nexit 1", "a'b\"\\n\t$x`%d \xc3\xa4\xff\n"}, {"--seeds", "1..1"});
    const size_t start = found.err.find("To reproduce:\n") + std::strlen("To reproduce:\n");
    const std::string command = found.err.substr(start, found.err.find('\n', start) - start);
    CHECK(run_native({"dash", "-c", command}).out == "a'b\"\\n\t$x`%d \xc3\xa4\xff\n");
}

TEST_CASE("a report holds the finding, but not the guest's output") {
    const ScratchDirectory directory;
    const AnalyzeResult found = run_analyze({"sh", "-c", "echo $((6 * 7))'<b>'; false"},
                                            {"--seeds", "1..1", "--report", directory / "a.html"});
    CHECK(contains(found.err, "42<b>"));
    const std::string page = directory.read("a.html");
    CHECK(contains(page, "It always fails."));
    CHECK(contains(page, "To reproduce"));
    CHECK(!contains(page, "42&lt;"));
    CHECK(!contains(page, "<b>'"));
}

TEST_CASE("a stream gets the finding alone") {
    const CommandResult result =
        run_reprise({"analyze", "--seeds", "1..1", "--json", "/dev/stdout", "false"});
    CHECK(get_json_value(result.out, "/factor") == "always");
}

TEST_CASE("bad options are refused by name") {
    for (const Arguments& options : std::vector<Arguments>{{"--seeds", "7"},
                                                           {"--seeds", "9..3"},
                                                           {"--target-exit-code", "256"},
                                                           {"--target-exit-code", "any"},
                                                           {"--target-stdout", "("},
                                                           {"--vary", "weather"},
                                                           {"--switch", "1"},
                                                           {"--jobs", "0"},
                                                           {"--max-slowdown", "0"},
                                                           {"--time-limit", "soon"},
                                                           {"--compute", "1:2"},
                                                           {"--junit", "a.xml", "--target-stdout", "a"}}) {
        const AnalyzeResult found = run_analyze({"true"}, options);
        CHECK(found.status == 125);
        CHECK_MESSAGE(contains(found.err, options[0]), found);
    }
    CHECK(run_analyze({"/no/such/program"}).status == 127);
}

}  // namespace reprise
