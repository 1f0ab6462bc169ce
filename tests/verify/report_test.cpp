// What a report includes and omits.
#include "tests/support/fixtures.hpp"
#include "tests/verify/verify_fixture.hpp"

namespace reprise {
namespace {

TEST_CASE("a finding has the process, the call, the stack, the output and a next step") {
    const std::string program = compile_c_guest(R"(#include <fcntl.h>
#include <unistd.h>
__attribute__((noinline)) long load_config(char* to) {
    return read(open("f", O_RDONLY), to, 99) + 1;
}
int main(void) {
    char text[99];
    return write(1, text, load_config(text) - 1) < 0;
})");
    const VerifyFixture fixture("printf 'same\\none\\n' >f");
    const VerifyResult verify_result = fixture.verify(program + "; pause", {"printf 'same\\nthree\\n' >f"});
    CAPTURE(verify_result);
    CHECK(verify_result.get_json("/first_divergence/call") == "read");
    CHECK(verify_result.get_json("/first_divergence/left").ends_with("= 9"));
    CHECK(verify_result.get_json("/first_divergence/right").ends_with("= 11"));
    CHECK(contains(verify_result.get_json("/first_divergence/stack"), R"("function":"load_config")"));
    CHECK(contains(verify_result.err, "read different data from " + fixture.get_directory() / "f"));
    CHECK(contains(verify_result.err, "9 bytes, then 11"));
    CHECK(contains(verify_result.err, "  at load_config (guest.c:4) < main (guest.c:8)\n"));
    CHECK(contains(verify_result.err,
                   "Standard output first differs at line 2:\n  run 1  one\n  run 2  three\n"));
    CHECK(contains(verify_result.err, "--snapshot " + fixture.get_directory() / "f"));
    CHECK(!contains(verify_result.err, "\033"));
}

TEST_CASE("a stack leads out of the vDSO, and a stat shows what it found") {
    const std::string program = compile_c_guest(R"(#include <sys/stat.h>
#include <time.h>
int main(void) {
    struct stat status;
    struct timespec now;
    stat("f", &status);
    return status.st_mtime == 1 ? 0 : clock_gettime(CLOCK_REALTIME, &now) + 1;
})");
    const VerifyResult clock = VerifyFixture("touch -d @1 f").verify(program + "; pause", {"touch f"});
    CAPTURE(clock);
    CHECK(contains(clock.err, "at main (guest.c:7)"));

    const VerifyResult size =
        VerifyFixture("echo one >f; chmod 640 f").verify(program + "; pause", {"echo three >f"});
    CHECK(size.get_json("/first_divergence/left").ends_with("= 0 (mode 0640, 4 bytes)"));
    CHECK(size.get_json("/first_divergence/right").ends_with("= 0 (mode 0640, 6 bytes)"));
}

TEST_CASE("saved files hold content only on request") {
    for (const std::string report : {"r.md", "r.html"}) {
        for (const bool shown : {false, true}) {
            const VerifyFixture fixture("echo first-secret >f; echo kept-secret >g");
            Arguments options{"--report", fixture.get_external_directory() / report, "-e",
                              "TOKEN=variable-secret"};
            if (shown) options.emplace_back("--show-content");
            const VerifyResult verify_result =
                fixture.verify("cat f g >out; tr a-z A-Z <f; pause", {"echo other-secret >f"}, options);
            const std::string saved = fixture.get_external_directory().read(report);
            INFO(saved);
            CHECK(contains(saved, fixture.get_directory() / "f"));
            CHECK(contains(saved, "first-secret") == shown);
            CHECK(contains(saved, "OTHER-SECRET") == shown);
            CHECK(contains(verify_result.err, "first-secret") == shown);
            CHECK(!contains(saved, "variable-secret"));
            CHECK(!contains(verify_result.json, "secret"));
        }
    }
}

TEST_CASE("guest text is escaped in reports") {
    const std::string name = "<img src=x>\033[2J```\n# title";
    const auto report_in = [&](const std::string& file) {
        const VerifyFixture fixture;
        fixture.get_directory().write(name, "one");
        const std::string quoted = "'" + name + "'";
        const VerifyResult verify_result =
            fixture.verify("cat " + quoted + "; pause", {R"(printf '\033[2J' >)" + quoted},
                           {"--report", fixture.get_external_directory() / file, "--show-content"});
        CHECK(verify_result.status == 1);
        CHECK(!contains(verify_result.err, "\033"));
        return fixture.get_external_directory().read(file);
    };
    const std::string page = report_in("r.html");
    CHECK(contains(page, "&lt;img src=x&gt;\\x1b[2J"));
    CHECK(!contains(page, "<img"));
    CHECK(!contains(page, "\033"));

    const std::string markdown = report_in("r.md");
    CHECK(contains(markdown, "/<img src=x>\\x1b[2J```\\n# title````"));
    CHECK(!contains(markdown, "\n# title"));
    CHECK(!contains(markdown, "\033"));
}

TEST_CASE("a terminal gets progress, and colour unless NO_COLOR is set") {
    const VerifyFixture fixture;
    const auto on_terminal = [&](const std::string& script, const std::string& variable) {
        return Arguments{"env", variable, "python3", "-c", "import pty, sys; pty.spawn(sys.argv[1:])"} +
               fixture.make_verify_command(script);
    };
    RunningCommand waiting(on_terminal("read -r line", "NO_COLOR="), fixture.make_setup());
    waiting.wait_for_stdout("run 1 of 2");
    waiting.write("\n");
    waiting.wait_for_stdout("\033[1;32m:: Success");
    CHECK(!contains(run_native(on_terminal("true", "NO_COLOR=1"), fixture.make_setup()).out, "\033[1"));
}

}  // namespace
}  // namespace reprise
