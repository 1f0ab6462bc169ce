// The default epoch, the pace of the clock, and file times that are ahead of real time.
#include <iterator>
#include <sstream>

#include "tests/cli/run_helpers.hpp"

namespace reprise {
namespace {

double get_real_seconds() {
    return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

std::string run_python_program(const Arguments& options, const std::string& program) {
    return get_script_output(options, "/usr/bin/python3 -BIS", {.input = "import time\n" + program});
}

}  // namespace

TEST_CASE("REPRISE_EPOCH precedes HERMIT_EPOCH, and --epoch precedes both") {
    const std::string hermit = "HERMIT_EPOCH=2001-01-01T00:00:00Z";
    const CommandSetup both{.environment = {hermit, "REPRISE_EPOCH=2002-01-01T00:00:00Z"}};
    CHECK(get_script_output({}, "date +%Y", {.environment = {hermit, "REPRISE_EPOCH="}}) == "2001\n");
    CHECK(get_script_output({}, "date +%Y", both) == "2002\n");
    CHECK(get_script_output({"--epoch=2003-01-01T00:00:00Z"}, "date +%Y", both) == "2003\n");
    const CommandResult invalid = run_reprise({"run", "true"}, {.environment = {"REPRISE_EPOCH=soon"}});
    CHECK(invalid.status == 125);
    CHECK(contains(invalid.err, "REPRISE_EPOCH: 'soon'"));
}

TEST_CASE("a failed run prints the flags that repeat it") {
    const std::string script = "date +%s.%N; exit 3";
    const CommandSetup setup{.cwd = "/", .environment = {"HOME=/"}};
    for (const Arguments& options : {Arguments{}, Arguments{"--vary", "clock=5"}}) {
        const CommandResult failed = run_reprise(make_run_arguments(options, script), setup);
        const std::string label = "to repeat this run, add: ";
        const size_t start = failed.err.find(label);
        REQUIRE(start != std::string::npos);
        std::istringstream line(
            failed.err.substr(start + label.size(), failed.err.find('\n', start) - start - label.size()));
        const Arguments flags{std::istream_iterator<std::string>(line), {}};
        const CommandResult repeated = run_reprise(make_run_arguments(options + flags, script), setup);
        CHECK(repeated.out == failed.out);
        CHECK(!contains(repeated.err, label));
    }
}

TEST_CASE("a varied clock starts within a second of the present unless the epoch is explicit") {
    for (const char* factor : {"clock=1", "clock=2", "clock=3"}) {
        const double start = std::stod(get_script_output({"--vary", factor}, "date +%s.%N"));
        CHECK(start <= get_real_seconds() + 1.1);
    }
}

TEST_CASE("no file time that the guest observed is in the future when the run ends") {
    for (const Arguments& mode :
         {Arguments{"run"}, Arguments{"run", "--verify"}, Arguments{"record", "-o", "r"}}) {
        const CommandResult result =
            run_reprise(mode + Arguments{"--", "sh", "-c", "sleep 0.7; : >file; stat -c %.9Y file"});
        CHECK(std::stod(result.out) <= get_real_seconds());
    }
}

TEST_CASE("sleeps are skipped when no future time of a lasting file is observed") {
    CHECK(get_script_output({}, ": >early; sleep 9999; : >late; stat -c %s early") == "0\n");
    CHECK(get_script_output({}, "sleep 9999; : >$TMPDIR/file; stat -c %s $TMPDIR/file") == "0\n");
    CHECK(get_script_output({fixed_epoch_flag}, "sleep 9999; : >file; stat -c %s file") == "0\n");
}

TEST_CASE("clock reads cost little virtual time, and a spin on the clock still ends") {
    CHECK(run_python_program(
              {}, "t = time.time()\nfor _ in range(500000): u = time.time()\nprint(u - t < 0.2)") ==
          "True\n");
    CHECK(run_python_program(
              {}, "t = time.time() + 1\nn = 0\nwhile time.time() < t: n += 1\nprint(n < 3e6)") == "True\n");
}

}  // namespace reprise
