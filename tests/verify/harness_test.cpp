// What a harness written for Hermit reads, --verify-warn, and the labels of the two runs.
#include "tests/verify/verify_fixture.hpp"

namespace reprise {
namespace {

TEST_CASE("the verdict has Hermit's bitwise_parity and comparison") {
    const VerifyResult matched = VerifyFixture().verify("date");
    CHECK(matched.get_json("/bitwise_parity") == "true");
    CHECK(matched.get_json("/comparison/strictness") == "canonical");
    CHECK(matched.get_json("/comparison/virtualize_time") == "true");
    CHECK(std::stoi(matched.get_json("/compared_log_messages/left")) > 0);
    CHECK(VerifyFixture().verify("date", {}, {"--timing", "real"}).get_json("/comparison/virtualize_time") ==
          "false");

    const VerifyResult no_result = VerifyFixture().verify("false", {}, {"--verify-allow", "success"});
    CHECK(no_result.get_json("/bitwise_parity") == "false");
    CHECK(no_result.get_json("/comparison") == "null");
}

TEST_CASE("--verify-warn reports a divergence, and exits as the command did") {
    const VerifyFixture fixture("echo 0 >f");
    const VerifyResult result =
        fixture.verify("status=$(cat f); pause; exit $status", {"echo 7 >f"},
                       {"--verify-warn", "--report", fixture.get_external_directory() / "r.html"});
    CAPTURE(result);
    CHECK(result.status == 7);
    CHECK(result.get_json("/bitwise_parity") == "false");
    CHECK(contains(result.err, "HERMIT_HOST_INPUT_CHANGED host input changed during run 1: " +
                                   fixture.get_directory() / "f"));

    const std::string page = fixture.get_external_directory().read("r.html");
    CHECK(contains(page, "<span class=good>Run 1: "));
    CHECK(contains(page, "exit 0 <b class=outcome>passing run</b>"));
    CHECK(contains(page, "<span class=bad>Run 2: "));
    CHECK(contains(page, "exit 7 <b class=outcome>failing run</b>"));
}

// Only run 2 has its output forwarded. It then blocks until the reader, which has changed the file, drains
// the pipe.
TEST_CASE("a change during the second run is attributed to it") {
    const VerifyFixture fixture("echo one >f");
    const CommandResult result =
        run_native(Arguments{"sh", "-c",
                             R"("$@" | { head -c 4000000 >/dev/null; echo two >f; cat >/dev/null; })", "sh"} +
                       fixture.make_verify_command("head -c 30000000 /dev/zero; cat f"),
                   fixture.make_setup());
    CHECK_MESSAGE(contains(result.err, "host input changed during run 2: " + fixture.get_directory() / "f"),
                  result);
}

}  // namespace
}  // namespace reprise
