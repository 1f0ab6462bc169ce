// `analyze --junit`: a finding for each test of a suite.
#include "tests/analyze/analyze_helpers.hpp"

namespace reprise {
namespace {

// The JSON pointer of the test with that name.
std::string find_test(const AnalyzeResult& analysis, const std::string& name) {
    for (int index = 0;; index++) {
        std::string pointer = "/tests/" + std::to_string(index);
        REQUIRE_MESSAGE(analysis.get_json(pointer) != "missing", name);
        if (analysis.get_json(pointer + "/name") == name) return pointer;
    }
}

Arguments get_repro_command(const AnalyzeResult& analysis, const std::string& test) {
    Arguments command;
    for (std::string word;
         (word = analysis.get_json(test + "/reproduce/" + std::to_string(command.size()))) != "missing";)
        command.push_back(word);
    return command;
}

}  // namespace

TEST_CASE("each test whose result varies gets its own factor, from any runner's XML") {
    const ScratchDirectory directory;
    directory.write("stale.xml",
                    R"(<testsuite><testcase classname="old" name="t"><failure/></testcase></testsuite>)");
    directory.write("run.sh", R"sh(
        report() { echo "<testcase classname='s' name='$1'>$(eval "$2" || echo "<$3>at a.sh:7: no</$3>")</testcase>"; }
        mkdir -p out/deep; touch out/a out/b
        { echo '<testsuites><testsuite>'
          report stable true failure
          report broken false error
          report ignored false skipped
          report 'cpus &amp; cores' 'test $(nproc) -gt 2' flakyFailure
          report listing 'test $(ls -U out | head -1) = a' failure
          echo '</testsuite></testsuites>'; } > out/deep/report.xml)sh");
    const AnalyzeResult analysis = run_analyze(
        {"sh", "run.sh"},
        {"--junit", "**/*.xml", "--seeds", "1..6", "--vary", "cpu_count", "--vary", "directory_order"},
        {.cwd = directory.path()});
    INFO(analysis);
    CHECK(analysis.status == 1);
    const std::string cpus = find_test(analysis, "s::cpus & cores");
    CHECK(analysis.get_json(cpus + "/factor") == "cpu_count");
    CHECK(analysis.get_json(cpus + "/seeds") == "[3,6]");
    CHECK(analysis.get_json(cpus + "/failed_at") == "a.sh:7");
    CHECK(analysis.get_json(find_test(analysis, "s::listing") + "/factor") == "directory_order");
    CHECK(analysis.get_json("/tests/2") == "missing");
    CHECK(analysis.get_json("/always_failing_tests") == R"(["s::broken"])");
    CHECK(!directory.exists("out"));
}

TEST_CASE("pytest's order is varied, and narrowed to the polluter") {
    const ScratchDirectory directory;
    directory.write("test_state.py", R"(
state = []
def test_victim(): assert not state
def test_other(): pass
def test_polluter(): state.append(1)
)");
    const CommandSetup setup{.cwd = directory.path(), .environment = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1"}};
    const AnalyzeResult analysis =
        run_analyze({"/usr/bin/python3", "-B", "-m", "pytest", "--junitxml=out.xml"},
                    {"--junit", "out.xml", "--vary", "test_order", "--seeds", "1..3"}, setup);
    INFO(analysis);
    const std::string victim = find_test(analysis, "test_state::test_victim");
    CHECK(analysis.get_json(victim + "/factor") == "test_order");
    CHECK(analysis.get_json(victim + "/polluters") == R"(["test_state::test_polluter"])");
    CHECK(contains(run_native(get_repro_command(analysis, victim), setup).out, "1 failed, 1 passed"));
}

TEST_CASE("a runner that reads no variable gets its selection as an argument") {
    const ScratchDirectory directory;
    const CommandSetup setup{.cwd = directory.path()};
    REQUIRE(
        run_native({"cmake", "-G", "Ninja", "-B", ".", get_fixture_path("runners/ctest")}, setup).status ==
        0);
    const AnalyzeResult analysis =
        run_analyze({"ctest", "--output-junit", "out.xml"}, {"--junit", "out.xml", "--seeds", "1..3"}, setup);
    INFO(analysis);
    CHECK(analysis.get_json("/tests/0/factor") == "cpu_count");
    CHECK(analysis.get_json("/tests/1") == "missing");
    CHECK(
        contains(run_native(get_repro_command(analysis, "/tests/0"), setup).out, "1 tests failed out of 1"));
}

TEST_CASE("a baseline run without test results is an error") {
    const AnalyzeResult analysis =
        run_analyze({"sh", "-c", "echo no such runner; exit 4"}, {"--junit", "*.xml"});
    CHECK(analysis.status == 125);
    CHECK(contains(analysis.err, "(exit 4) wrote no test results"));
    CHECK(contains(analysis.err, "no such runner"));
}

}  // namespace reprise
