// Reprise's logs, reports and output are invisible to the guest.
#include "tests/support/json.hpp"
#include "tests/verify/verify_fixture.hpp"

namespace reprise {
namespace {

TEST_CASE("report files are hidden from the guest") {
    const VerifyFixture fixture("mkdir logs; touch mine");
    const VerifyResult verify_result =
        fixture.verify("ls -A . logs", {},
                       {"--report", "r.md", "--log-file", "l", "--verify-log-dir", "logs", "--host-input-log",
                        "h", "--summary-json", "s"});
    CAPTURE(verify_result);
    CHECK(verify_result.status == 0);
    CHECK(verify_result.out == ".:\nlogs\nmine\n\nlogs:\n");
    CHECK(fixture.run_on_host("ls | xargs; ls logs | cut -c-4 | xargs") ==
          "h l logs mine r.md s\nrun1 run2\n");
    CHECK(fixture.run_on_host("cmp l logs/run2*; tail -n1 h").starts_with("{\"records\":"));
}

TEST_CASE("they do not keep the guest from removing their directory, and are whole afterwards") {
    for (const Arguments& mode :
         {Arguments{},
          {"--verify", "--verify-json", "b/c/v", "--verify-log-dir", "b/logs", "--show-content"}}) {
        for (const std::string removal :
             {"rm -r b", "rm -r b; mkdir b", "rm b/c/old; mkdir new; mv -T new b/c/"}) {
            const VerifyFixture fixture("mkdir -p b/c; touch b/c/old; touch -d @1000000000 b/c");
            const CommandResult result =
                run_reprise(Arguments{"run", "--log-file", "b/c/l", "--host-input-log", "b/c/h"} + mode +
                                Arguments{"sh", "-ec", "stat -c %y b/c; " + removal},
                            fixture.make_setup());
            INFO(removal, "\n", result);
            CHECK(result.status == 0);
            CHECK(fixture.run_on_host("ls b/c | xargs") == (mode.empty() ? "h l\n" : "h l v\n"));
            CHECK(fixture.run_on_host("tail -n1 b/c/h").starts_with("{\"records\":"));
            CHECK(run_reprise({"log-diff", "b/c/l"}, fixture.make_setup()).status == 0);
            if (mode.empty()) continue;
            CHECK(get_json_value(fixture.get_directory().read("b/c/v"), "/verdict") == "matched");
            CHECK(fixture.run_on_host("ls b/logs | wc -l") == "2\n");
        }
    }
}

TEST_CASE("report files are hidden under --snapshot too") {
    const VerifyFixture fixture("mkdir -p b/c");
    const CommandResult result = run_reprise(
        {"run", "--verify", "--snapshot", "b", "--verify-json", "b/c/v", "sh", "-c", "ls b/c; rmdir b/c"},
        fixture.make_setup());
    CAPTURE(result);
    CHECK(result.status == 0);
    CHECK(result.out.empty());
    CHECK(get_json_value(fixture.get_directory().read("b/c/v"), "/verdict") == "matched");
}

TEST_CASE("report files look the same in every run of an analysis") {
    const VerifyFixture fixture("mkdir b");
    const CommandResult result =
        run_reprise({"analyze", "--seeds", "1..2", "--json", "b/j", "sh", "-ec", "test -e b/j; rmdir b"},
                    fixture.make_setup());
    CAPTURE(result);
    CHECK(result.status == 0);
    CHECK(get_json_value(fixture.get_directory().read("b/j"), "/found") == "false");
}

TEST_CASE("an output file does not grow while a guest that accesses it runs") {
    for (const char* caller : {R"("$@" >out)", R"("$@" | tee out)", R"("$@" | cat | tee -a out)"}) {
        const VerifyFixture fixture("touch out");
        // The pipes cannot hold so much, so `tee` would have written some by the end.
        const CommandResult result = run_native(
            Arguments{"bash", "-o", "pipefail", "-c", caller, "bash"} +
                make_reprise_command({"run", "--verify", "sh", "-c", "head -c 4000000 /dev/zero; wc -c out"}),
            fixture.make_setup());
        INFO(caller, "\n", result.err);
        CHECK(result.status == 0);
        CHECK(fixture.run_on_host("tail -c +4000001 out") == "0 out\n");
    }
}

}  // namespace
}  // namespace reprise
