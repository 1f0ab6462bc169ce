// Each kind of flake is found, blamed on its factor and reproduced. tests/analyze/run has the whole set.
#include "tests/analyze/analyze_helpers.hpp"

namespace reprise {
namespace {

AnalyzeResult check_flake(const std::string& fixture, const std::string& factor, const std::string& failure,
                          const CommandSetup& setup = {}) {
    AnalyzeResult analysis = run_analyze(make_fixture_command(fixture), {}, setup);
    INFO(analysis);
    REQUIRE(analysis.status == 1);
    CHECK(analysis.get_json("/found") == "true");
    CHECK(analysis.get_json("/factor") == factor);
    for (int i = 0; i < 2; i++) {
        const CommandResult again = run_native(analysis.reproduce, setup);
        CHECK(std::to_string(again.status) == analysis.get_json("/exit_status"));
        CHECK(contains(again.out + again.err, failure));
    }
    return analysis;
}

}  // namespace

TEST_CASE("a race between two uncontended locks is shown by its lines, without privileges") {
    const AnalyzeResult analysis =
        check_flake("cases/flaky/check_then_act.c", "schedule", "balance=-20", {.lockdown = true});
    CHECK(analysis.lines == std::vector{15, 11});
    CHECK(analysis.get_json("/critical_events/0/dtid") != analysis.get_json("/critical_events/1/dtid"));
}

TEST_CASE("a race between two stores takes one switch") {
    const AnalyzeResult analysis = check_flake("cases/flaky/flag_before_result.c", "schedule", "result=0");
    CHECK(analysis.lines == std::vector{14, 20});
    CHECK(analysis.get_json("/switches/1") == "missing");
}

TEST_CASE("a thread that yields to a delayed one lets the delay pass in few events") {
    const ScratchDirectory directory;
    run_reprise({"run", "--switch", "5000002:0,hold=900000", "--summary-json", directory / "summary.json",
                 "--", compile_guest("cases/flaky/flag_before_result.c")});
    const std::string summary = directory.read("summary.json");
    CHECK(std::stol(get_json_value(summary, "/virttime_elapsed")) >= 900'000'000);
    CHECK(std::stol(get_json_value(summary, "/syscalls")) < 1000);
}

TEST_CASE("a race at the end of a long computation is reached") {
    CHECK(check_flake("flaky/publish_after_work.c", "schedule", "is missing").lines == std::vector{18, 27});
}

TEST_CASE("switches are aimed at conflicts: among 100 threads, inside an instruction") {
    for (const char* fixture : {"flaky/one_of_hundred.c", "flaky/late_refcount.c", "flaky/lost_update.c"}) {
        const AnalyzeResult analysis =
            run_analyze(make_fixture_command(fixture), {"--no-minimize", "--seeds", "1..8"});
        CHECK_MESSAGE(analysis.status == 1, analysis);
    }
}

TEST_CASE("the cause names the delay and the sleep that it outlasts") {
    const AnalyzeResult analysis =
        check_flake("flaky/handler_after_fork.c", "schedule", "killed by the signal");
    CHECK(contains(analysis.get_json("/cause"), "past a sleep of 0.02 s at handler_after_fork.c:19"));
}

TEST_CASE("a race between processes is shown by its calls") {
    const AnalyzeResult analysis = check_flake("cases/flaky/pipefail_sigpipe.sh", "schedule", "status=141");
    CHECK(contains(analysis.get_json("/critical_events/0/call"), "EPIPE"));
    CHECK(analysis.get_json("/critical_events/1/command/0") == "grep");
}

TEST_CASE("a deadlock is a failure") {
    const AnalyzeResult analysis = check_flake("flaky/lock_order.c", "schedule", "deadlock");
    CHECK(analysis.lines == std::vector{16, 15});
    CHECK_MESSAGE(contains(analysis.err, "at main (lock_order.c:"), analysis);
}

TEST_CASE("the critical directory listing is found among an interpreter's") {
    const AnalyzeResult analysis =
        check_flake("cases/flaky/listing_order.py", "directory_order", "out of order");
    CHECK(contains(analysis.get_json("/critical_events/0/call"), "getdents"));
}

TEST_CASE("both clock reads around a rollover are reported") {
    const AnalyzeResult analysis = check_flake("cases/flaky/second_boundary.py", "clock", "second changed");
    CHECK(contains(analysis.get_json("/critical_events/0/call"), "clock_gettime"));
    CHECK(contains(analysis.get_json("/critical_events/1/call"), "clock_gettime"));
}

TEST_CASE("the critical entropy read is reported") {
    const AnalyzeResult analysis = run_analyze({compile_c_guest(R"(
        #include <sys/random.h>
        int main(void) {
            unsigned char bytes[3][8];
            for (int i = 0; i < 3; i++) getrandom(bytes[i], 5 + i, 0);
            return bytes[1][0] % 8 == 0;
        })")});
    INFO(analysis);
    CHECK(analysis.get_json("/factor") == "entropy");
    CHECK(contains(analysis.get_json("/critical_events/0/call"), "= 6"));
}

TEST_CASE("addresses are a factor") {
    const AnalyzeResult analysis = run_analyze({compile_c_guest(R"(
        #include <stdlib.h>
        int main(void) { return (size_t)malloc(1) / 4096 % 8 == 0; })")});
    CHECK_MESSAGE(analysis.get_json("/factor") == "addresses", analysis);
}

TEST_CASE("correct programs give no false positive") {
    for (const char* name : {"bounded_queue.c", "honest_timeout.c", "spin_lock.c"}) {
        const AnalyzeResult analysis =
            run_analyze(make_fixture_command(std::string("correct/") + name), {"--seeds", "1..7"});
        INFO(analysis);
        CHECK(analysis.status == 0);
        CHECK(analysis.get_json("/found") == "false");
        CHECK(analysis.get_json("/runs") == "9");
        CHECK(contains(analysis.err, "seeds 1 to 7 passed"));
    }
}

}  // namespace reprise
