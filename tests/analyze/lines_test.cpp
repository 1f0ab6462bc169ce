// A finding names lines of the user's code, also where a runtime or a buffer stands in between.
#include "tests/analyze/analyze_helpers.hpp"

namespace reprise {
namespace {

std::vector<int> find_lines(const Arguments& command, const Arguments& options = {}) {
    const AnalyzeResult analysis = run_analyze(command, options);
    REQUIRE_MESSAGE(analysis.status == 1, analysis);
    return analysis.lines;
}

}  // namespace

TEST_CASE("goroutines that share a thread conflict, and their race is shown past Go's scheduler") {
    const ScratchDirectory directory;
    const auto find_go_lines = [&](const std::string& fixture, const std::string& factor) {
        const std::string program = directory / "program";
        REQUIRE(run_native({"go", "build", "-o", program, get_fixture_path(fixture)}).status == 0);
        return find_lines({program}, {"--vary", factor, "--seeds", "1..8"});
    };
    CHECK(find_go_lines("flaky/cache_fill.go", "schedule") == std::vector{25, 21});
    CHECK(find_go_lines("flaky/waitgroup_add.go", "schedule") == std::vector{20, 25});
    CHECK(find_go_lines("flaky/select_both_ready.go", "entropy") == std::vector{0, 20});
}

TEST_CASE("a race between bytecodes is shown where each thread gives up the interpreter's lock") {
    const AnalyzeResult analysis = run_analyze(make_fixture_command("flaky/ticket_counter.py"));
    INFO(analysis);
    CHECK(analysis.lines == std::vector{12, 12});
    CHECK(analysis.get_json("/critical_events/1/dtid") == "5000003");
    CHECK(analysis.get_json("/timeout") == "null");
}

TEST_CASE("a thread pool's call is shown at the line that requested it") {
    CHECK(find_lines({"node", get_fixture_path("flaky/unawaited_write.js")}) == std::vector{13, 17});
}

TEST_CASE("output that is buffered until the exit is shown at the line that printed it") {
    CHECK(find_lines(make_fixture_command("flaky/address_order.cpp")) == std::vector{0, 19});
    CHECK(find_lines(Arguments{"env", "-u", "PYTHONUNBUFFERED"} +
                     make_fixture_command("flaky/hash_order.py")) == std::vector{0, 9});
}

TEST_CASE("a slow computation is shown at its own line") {
    CHECK(find_lines(make_fixture_command("flaky/hash_timeout.py"),
                     {"--vary", "cpu_speed", "--max-slowdown", "1000"}) == std::vector{15});
}

TEST_CASE("of several queries of the CPU count, the one that decides is reported") {
    const AnalyzeResult analysis =
        run_analyze({"sh", "-c", "nproc --ignore 1; count=$(nproc); nproc --ignore 2; test $count -gt 2"},
                    {"--vary", "cpu_count"});
    CHECK_MESSAGE(analysis.get_json("/critical_events/0/command") == R"(["nproc"])", analysis);
}

TEST_CASE("a timeout that only the failing run reaches is reported") {
    const std::string guest = compile_c_guest(R"(
        #include <poll.h>
        #include <stdlib.h>
        #include <string.h>
        int main(void) {
            poll(0, 0, 1000);
            const char* locale = getenv("LC_ALL");
            return locale && strcmp(locale, "tr_TR.UTF-8") == 0 && poll(0, 0, 3000) == 0;
        })");
    const AnalyzeResult analysis = run_analyze({guest}, {"--vary", "locale"});
    CHECK_MESSAGE(contains(analysis.get_json("/cause"), "the failing run times out after 3 s at "), analysis);
}

}  // namespace reprise
