// What `run --verify` does around the comparison: output, input, statuses and logs.
#include <csignal>

#include "tests/verify/verify_fixture.hpp"

namespace reprise {
namespace {

const std::string success_line = ":: Success: deterministic. Determinism verified.\n";

TEST_CASE("a match passes the output on once, with the guest's status") {
    const VerifyFixture fixture;
    const VerifyResult verify_result = fixture.verify("date +%N >/dev/null; echo out; printf err >&2; exit 7",
                                                      {}, {"--seed", "5", "--epoch", "2031-01-02T03:04:05Z"});
    CHECK(verify_result.status == 7);
    CHECK(verify_result.out == "out\n");
    CHECK(verify_result.err == "err\n" + timing_hint_line + success_line);
    CHECK(verify_result.get_json("/verified") == "true");
    CHECK(verify_result.get_json("/guest_exit_code") == "7");
    CHECK(verify_result.get_json("/guest_signal") == "null");
    CHECK(verify_result.get_json("/first_divergence") == "null");
    CHECK(verify_result.get_json("/seed") == "5");
    CHECK(verify_result.get_json("/epoch") == "2031-01-02T03:04:05Z");

    const VerifyResult killed = fixture.verify("kill -TERM $$");
    CHECK(killed.status == 128 + SIGTERM);
    CHECK(killed.get_json("/verdict") == "matched");
    CHECK(killed.get_json("/guest_signal") == "15");
}

TEST_CASE("both runs get stdin, and one that nobody closes does not hang them") {
    const VerifyFixture fixture;
    CommandSetup setup = fixture.make_setup();
    setup.input = "first\n" + std::string(300'000, 'x');
    const CommandResult whole = run_reprise({"run", "--verify", "--", "cat"}, setup);
    CHECK(whole.err == success_line);
    CHECK((whole.out == setup.input));

    setup.input = "first\nsecond\n";
    setup.keep_input = true;
    const CommandResult part = run_reprise({"run", "--verify", "--", "head", "-n1"}, setup);
    CHECK(part.err == success_line);
    CHECK(part.out == "first\n");
}

TEST_CASE("the second run goes on to its end after a divergence") {
    const VerifyFixture fixture("echo one >f");
    const VerifyResult verify_result =
        fixture.verify("cat f >>log; pause; echo end; exit 3", {"echo two >f"});
    CHECK(verify_result.status == 1);
    CHECK(verify_result.get_json("/guest_exit_code") == "3");
    CHECK(verify_result.out == "end\n");
    CHECK(fixture.get_directory().read("log") == "two\n");
    CHECK(verify_result.find_stderr_lines("::") == Names{":: Failure: nondeterministic."});
}

TEST_CASE("a first run that does not count leaves its output and files once, and gives no result") {
    const VerifyFixture fixture;
    const auto check_only_run = [&](const VerifyResult& verify_result, int status) {
        CAPTURE(verify_result);
        CHECK(verify_result.status == status);
        CHECK(verify_result.out.starts_with("begun\n"));
        CHECK(verify_result.get_json("/verdict") == "no_result");
        CHECK(verify_result.get_json("/verified") == "false");
        CHECK(verify_result.find_stderr_lines("::") == Names{":: No result."});
        CHECK(fixture.get_directory().read("log") == "once\n");
    };
    const std::string start = "echo once >>log; echo begun; ";
    SUBCASE("--timeout") {
        check_only_run(fixture.verify(start + "while :; do :; done", {}, {"--timeout", "1"}), 124);
    }
    SUBCASE("the cpu limit") {
        check_only_run(fixture.verify(start + "while :; do :; done", {}, {"--limit", "cpu=1"}),
                       128 + SIGKILL);
    }
    SUBCASE("--output-bytes") {
        check_only_run(fixture.verify(start + "yes", {}, {"--output-bytes", "1000"}), 123);
    }
    SUBCASE("deadlock") {
        check_only_run(fixture.verify(start + "mkfifo $TMPDIR/p; read -r x <$TMPDIR/p"), 121);
    }
    SUBCASE("--verify-allow success") {
        check_only_run(fixture.verify(start + "exit 3", {}, {"--verify-allow", "success"}), 125);
    }
    SUBCASE("--verify-allow failure") {
        check_only_run(fixture.verify(start, {}, {"--verify-allow", "failure"}), 125);
    }
    SUBCASE("a signal to Reprise") {
        CommandSetup setup = fixture.make_setup();
        setup.keep_input = true;
        RunningCommand command(fixture.make_verify_command(start + "pause"), setup);
        fixture.wait_for_pause(1);
        command.send_signal(SIGTERM);
        check_only_run(fixture.parse_result(command.finish()), 128 + SIGTERM);
    }
}

TEST_CASE("a second run that is terminated before any divergence gives no result") {
    const VerifyFixture fixture;
    const std::string script = "echo begun; head -c 8000000 /dev/zero";
    SUBCASE("by a signal") {
        RunningCommand command(fixture.make_verify_command(script), fixture.make_setup());
        command.wait_for_stdout("begun");
        command.send_signal(SIGTERM);
        const VerifyResult verify_result = fixture.parse_result(command.finish());
        CAPTURE(verify_result);
        CHECK(verify_result.get_json("/verdict") == "no_result");
        CHECK(verify_result.status == 128 + SIGTERM);
    }
    SUBCASE("by a closed output pipe") {
        Arguments command = fixture.make_verify_command(script);
        command.insert(command.begin(), {"sh", "-c", "\"$@\" | head -n1", "sh"});
        const VerifyResult verify_result = fixture.parse_result(run_native(command, fixture.make_setup()));
        CAPTURE(verify_result);
        CHECK(verify_result.get_json("/verdict") == "no_result");
    }
}

TEST_CASE("a stale passing verdict is invalidated") {
    const VerifyFixture fixture;
    REQUIRE(fixture.verify("true").get_json("/verdict") == "matched");
    SUBCASE("a kill") {
        RunningCommand command(fixture.make_verify_command("pause"), fixture.make_setup());
        fixture.wait_for_pause(1);
        command.send_signal(SIGKILL);
        CHECK(fixture.parse_result(command.finish()).get_json("/verdict") == "no_result");
    }
    SUBCASE("a bad limit") {
        const VerifyResult verify_result = fixture.verify("true", {}, {"--limit", "nofile=many"});
        CHECK(verify_result.status == 125);
        CHECK(verify_result.get_json("/verdict") == "no_result");
    }
}

TEST_CASE("a stream gets the final verdict alone") {
    const CommandResult result = run_reprise({"run", "--verify", "--verify-json", "/dev/stdout", "true"});
    CHECK(VerifyResult{result, result.out}.get_json("/verdict") == "matched");
}

TEST_CASE("logs are kept after a divergence or on request, and only the latest ten pairs") {
    const VerifyFixture fixture("echo one >f");
    const std::string logs = fixture.get_external_directory() / "state/logs";
    const auto count_logs = [&] { return fixture.run_on_host("ls " + logs + " | wc -l"); };
    fixture.verify("true");
    CHECK(count_logs() == "0\n");

    const VerifyResult verify_result = fixture.verify("cat f; pause", {"echo two >f"});
    const Names named = verify_result.find_stderr_lines("  " + logs);
    REQUIRE(named.size() == 2);
    const std::string diff_json = fixture.run_log_diff(named[0].substr(2), named[1].substr(2)).json;
    CHECK(diff_json.substr(0, diff_json.find(",\n  \"input_differences\"")) + "\n}\n" == verify_result.json);

    fixture.run_on_host("echo mine >" + logs + "/run1-0.log");
    for (int i = 0; i < 10; ++i) fixture.verify("true", {}, {"--keep-logs"});
    CHECK(fixture.run_on_host("cat " + logs + "/run1-0.log") == "mine\n");
    CHECK(count_logs() == "21\n");
    CHECK(fixture.run_log_diff(named[0].substr(2), named[1].substr(2)).status == 2);
}

TEST_CASE("it says that requests to the host's network go out twice") {
    CHECK(contains(VerifyFixture().verify("true", {}, {"--network", "host"}).err, "are sent twice"));
}

TEST_CASE("options of a verification need --verify, and a report needs a known format") {
    CHECK(run_reprise({"run", "--keep-logs", "--", "true"}).status == 125);
    const CommandResult result = run_reprise({"run", "--verify", "--report", "r.pdf", "--", "echo", "ran"});
    CHECK(result.status == 125);
    CHECK(result.out.empty());
    CHECK(contains(result.err, ".html or .md"));
}

}  // namespace
}  // namespace reprise
