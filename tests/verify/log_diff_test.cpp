// Logs of separate invocations, compared and printed.
#include <csignal>

#include "tests/support/fixtures.hpp"
#include "tests/verify/verify_fixture.hpp"

namespace reprise {
namespace {

TEST_CASE("yesterday's log against today's names the file that changed") {
    const VerifyFixture fixture("echo one >f");
    const std::string first = fixture.record_log("first", "date; cat f");
    CHECK(fixture.run_log_diff(first, fixture.record_log("again", "date; cat f")).status == 0);

    fixture.run_on_host("echo two >f");
    const VerifyResult verify_result =
        fixture.run_log_diff(first, fixture.record_log("second", "date; cat f"));
    CAPTURE(verify_result);
    CHECK(verify_result.status == 1);
    CHECK(verify_result.causes == Names{"content f"});
    CHECK(verify_result.get_json("/first_divergence/command") == R"(["cat","f"])");
    CHECK(verify_result.get_json("/first_divergence/ancestry/1/command/0") == "sh");
    CHECK(contains(verify_result.err,
                   "--stacktrace-event " + verify_result.get_json("/first_divergence/event")));
}

TEST_CASE("a host file is the cause under the name that the host gave it") {
    const VerifyFixture fixture("echo one >f");
    const auto cause_after = [&](const std::string& script) {
        fixture.run_on_host("rm -f g; echo one >f");
        const std::string first = fixture.record_log("first", script);
        fixture.run_on_host("rm -f g; echo two >f");
        return fixture.run_log_diff(first, fixture.record_log("second", script)).causes;
    };
    CHECK(cause_after("mv f g; cat g") == Names{"content f"});
    CHECK(cause_after("echo more >>f; cat f") == Names{"content f"});
    CHECK(cause_after("ln -s $PWD/f $TMPDIR/l; cat $TMPDIR/l") == Names{"content f"});
    CHECK(cause_after("echo mine >f; cat f").empty());
}

TEST_CASE("setup differences are reported, without the values of variables") {
    const VerifyFixture fixture;
    const std::string script = "date; head -c8 /dev/urandom | od; ulimit -n";
    const std::string plain = fixture.record_log("plain", script);
    const auto against_plain = [&](const Arguments& options, const std::string& more = "") {
        return fixture.run_log_diff(plain, fixture.record_log("other", script + more, options));
    };
    CHECK(against_plain({}, "; :").causes == Names{"external_input arguments"});
    CHECK(against_plain({"--rng-seed", "1", "--timeout", "99"}).causes ==
          Names{"external_input entropy seed"});
    CHECK(against_plain({"--epoch", "2040-01-01T00:00:00Z"}).causes == Names{"external_input epoch"});
    CHECK(against_plain({"--limit", "nofile=77"}).causes == Names{"external_input limit nofile"});

    CHECK(fixture.run_log_diff(plain, fixture.record_log("other", script, {"--sched-seed", "1"}))
              .get_json("/setup_differences/0/what") == "schedule seed");

    const VerifyResult variable = against_plain({"-e", "TOKEN=hunter2"});
    CHECK(variable.causes == Names{"external_input variable TOKEN"});
    CHECK(!contains(variable.err + variable.json, "hunter2"));
}

TEST_CASE("what is written under --snapshot is logged by its own name") {
    const VerifyFixture fixture("mkdir d");
    const auto log = [&](const std::string& name) {
        return fixture.record_log(name, "echo x >d/f", {"--snapshot", "d"});
    };
    const std::string first = log("first");
    CHECK(fixture.run_on_host("cat d/f; rm d/f") == "x\n");
    CHECK(fixture.run_log_diff(first, log("second")).status == 0);
}

TEST_CASE("an external signal is reported as the cause") {
    const VerifyFixture fixture;
    const auto log = [&](const std::string& name, bool signalled) {
        const std::string script = "trap 'echo got it' USR1; echo ready; read -r line";
        RunningCommand run(
            make_reprise_command({"run", fixed_epoch_flag, "--log-file",
                                  fixture.get_external_directory() / name, "sh", "-c", script}),
            fixture.make_setup());
        run.wait_for_stdout("ready\n");
        if (signalled) {
            run.send_signal(SIGUSR1);
            run.wait_for_stdout("got it\n");
        }
        run.finish();
        return fixture.get_external_directory() / name;
    };
    const VerifyResult verify_result = fixture.run_log_diff(log("calm", false), log("signalled", true));
    CAPTURE(verify_result);
    CHECK(verify_result.causes == Names{"external_input a signal from outside"});
}

TEST_CASE("external input is reported as the cause") {
    const VerifyFixture fixture;
    const auto log_with_input = [&](const std::string& name, const std::string& input) {
        CommandSetup setup = fixture.make_setup();
        setup.input = input;
        run_reprise(
            {"--log-file", fixture.get_external_directory() / name, "run", fixed_epoch_flag, "--", "cat"},
            setup);
        return fixture.get_external_directory() / name;
    };
    const VerifyResult verify_result =
        fixture.run_log_diff(log_with_input("a", "one\n"), log_with_input("b", "two\n"));
    CAPTURE(verify_result);
    CHECK(verify_result.get_json("/verdict") == "diverged");
    CHECK(verify_result.causes == Names{"external_input standard input"});
    CHECK(verify_result.find_stderr_lines("HERMIT_HOST_INPUT_CHANGED").empty());
}

TEST_CASE("one log is printed readably, and holds no bytes of files, output or variables") {
    const VerifyFixture fixture("echo file-secret >f");
    const std::string log =
        fixture.record_log("log", "cat f; echo $TOKEN | tee out", {"-e", "TOKEN=variable-secret"});
    const CommandResult result = run_reprise({"log-diff", log});
    CHECK(result.status == 0);
    CHECK(contains(result.out, fixture.get_directory() / "f"));
    CHECK(contains(result.out, " TOKEN"));
    CHECK(contains(result.out, "end: exit 0"));
    CHECK(!contains(result.out, "-secret"));
}

TEST_CASE("a log that cannot be read exits 2") {
    const VerifyFixture fixture;
    const std::string good = fixture.record_log("good", "true");
    const std::string bytes = fixture.get_external_directory().read("good");
    const VerifyResult verify_result = fixture.run_log_diff(
        good, fixture.get_external_directory().write("bad", bytes.substr(0, bytes.size() - 1)));
    CHECK(verify_result.status == 2);
    CHECK(contains(verify_result.err, "bad is truncated"));
    CHECK(verify_result.get_json("/verdict") == "no_result");
    CHECK(run_reprise({"log-diff", "absent"}).status == 2);
}

TEST_CASE("a log is not written over, and a listing that cannot be stored is an error") {
    const VerifyFixture fixture;
    const std::string log = fixture.record_log("log", "true");
    CHECK(run_reprise({"log-diff", log, log, "--json", log}).status == 125);
    const CommandResult full = run_native({"sh", "-c", "$0 log-diff $1 >/dev/full", get_reprise_path(), log});
    CHECK(full.status == 2);
    CHECK(contains(full.err, "No space left"));
}

TEST_CASE("logs of each format version open and are explained") {
    std::string prefix;
    SUBCASE("1") { prefix = "samples/v1"; }
    SUBCASE("2") { prefix = "samples/v2"; }
    const VerifyResult verify_result = VerifyFixture().run_log_diff(get_fixture_path(prefix + "-first.log"),
                                                                    get_fixture_path(prefix + "-second.log"));
    CAPTURE(verify_result);
    CHECK(verify_result.status == 1);
    CHECK(verify_result.causes == Names{"link /tmp/sample/current"});
    CHECK(verify_result.other_changes == Names{"content /tmp/sample/notes"});
    CHECK(verify_result.get_json("/differing_outputs") == R"(["/tmp/sample/out"])");
    CHECK(verify_result.get_json("/first_divergence/stack/0") != "missing");
}

}  // namespace
}  // namespace reprise
