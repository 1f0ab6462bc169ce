// Each kind of host change is reported with its path and kind; a changed decoy file is not blamed.
#include <unistd.h>

#include <algorithm>

#include "base/sha256.hpp"
#include "tests/support/fixtures.hpp"
#include "tests/verify/verify_fixture.hpp"

namespace reprise {
namespace {

struct HostChangeCase {
    std::string name;
    std::string setup_script;
    std::string guest;
    std::string change;
    std::string cause;
};

// The guest opens the decoy before anything else, and never reads it.
VerifyResult check_case(const HostChangeCase& test_case) {
    const VerifyFixture fixture("echo old >decoy; " + test_case.setup_script);
    VerifyResult verify_result = fixture.verify("exec 7<decoy; " + test_case.guest + "; pause",
                                                {"echo changed >decoy; " + test_case.change});
    INFO(test_case.name, "\n", verify_result);
    CHECK(verify_result.status == 1);
    CHECK(verify_result.get_json("/verdict") == "infrastructure_error");
    CHECK(verify_result.causes == Names{test_case.cause});
    CHECK(verify_result.get_json("/infrastructure_error/path") == verify_result.get_json("/causes/0/path"));
    CHECK(std::ranges::count(verify_result.other_changes, "content decoy") == 1);
    CHECK(verify_result.find_stderr_lines("HERMIT_HOST_INPUT_CHANGED").size() == 1);
    return verify_result;
}

void check_cases(const std::vector<HostChangeCase>& cases) {
    for (const HostChangeCase& test_case : cases) check_case(test_case);
}

const std::string old_file = "echo one >f; touch -d @1000000000 f";
const std::string edit_keeping_mtime = "echo two 1<>f; touch -d @1000000000 f";

TEST_CASE("changed bytes are `content`") {
    const std::string large = "truncate -s 33M f; touch -d @1000000000 f";
    check_cases({
        {"replaced", old_file, "cat f", "echo other >new; mv new f", "content f"},
        {"edited with size and mtime kept", old_file, "cat f", edit_keeping_mtime, "content f"},
        {"read by the shell", old_file, "read -r line <f", edit_keeping_mtime, "content f"},
        {"copied", old_file, "cp f copy", edit_keeping_mtime, "content f"},
        {"seen only by its size", old_file, "stat -c %s f", "echo more >>f", "content f"},
        {"seen only by seeking to its end", old_file, "tail -c 1 f", "echo more >>f", "content f"},
        {"larger than the content limit", large, "head -c 9 f", edit_keeping_mtime, "content f"},
        {"behind a link", old_file + "; ln -s f l", "cat l", edit_keeping_mtime, "content f"},
        {"behind a link that is only spelled anew", old_file + "; ln -s f l", "cat l",
         "ln -sfn ./f l; " + edit_keeping_mtime, "content f"},
        {"by a roundabout name", old_file + "; mkdir d", "cd d; cat ./../d/..//f", edit_keeping_mtime,
         "content f"},
        {"below a mkdir -p", "mkdir -p d/e; echo one >d/e/f", "mkdir -p d/e d/new; cat d/e/f",
         "echo two >d/e/f", "content d/e/f"},
        {"opened to be appended to", old_file, ": >>f; cat f", "echo two >new; mv new f", "content f"},
        {"under a name that the guest gave it", old_file, "ln f g; cat g; rm g", edit_keeping_mtime,
         "content f"},
        {"in a directory that the guest had moved", "mkdir d; echo one >d/f", "mv d e; cat e/f; mv e d",
         "echo two >d/f", "content d/f"},
        {"only appended to", old_file, "echo x >>f", "echo two >new; mv new f", "content f"},
        {"that makes the guest crash", old_file, "read -r x <f; [ $x = one ] || kill -SEGV $$",
         edit_keeping_mtime, "content f"},
    });
}

TEST_CASE("a file that the guest only renames is blamed under the host's name") {
    const VerifyFixture fixture(old_file);
    const std::string first = fixture.record_log("first", "mv f g");
    fixture.run_on_host("mv g f; echo two >f");
    CHECK(fixture.run_log_diff(first, fixture.record_log("second", "mv f g")).causes == Names{"content f"});
}

TEST_CASE("changed code is `content`") {
    const auto program = [](const std::string& number, const std::vector<std::string>& flags) {
        return compile_c_guest(
            "int answer(void) { return " + number + "; } int main(void) { return answer(); }", flags);
    };
    const std::string both_programs = "cp " + program("1", {}) + " p; cp " + program("2", {}) + " new";
    const std::vector<std::string> shared{"-shared", "-fPIC", "-Wl,--build-id=none"};
    const std::string both_libraries =
        "cp " + program("1", shared) + " lib.so; cp " + program("2", shared) + " new";
    const std::string script = R"(printf '#!%s/p\n' "$PWD" >s; chmod +x s; )";
    check_cases({
        {"a program", both_programs, "./p", "mv new p", "content p"},
        {"a script", "echo '#!/bin/true' >s; chmod +x s", "./s", "echo '#!/bin/echo' >s", "content s"},
        {"an interpreter", script + both_programs, "./s", "mv new p", "content p"},
        {"an interpreter that vanished", script + both_programs, "./s", "rm p", "vanished p"},
        {"a mapped library", both_libraries, "LD_PRELOAD=$PWD/lib.so /bin/true", "mv new lib.so",
         "content lib.so"},
    });
}

TEST_CASE("a lookup with a different result is `appeared` or `vanished`") {
    const std::string tool = "echo '#!/bin/true' >a/tool; chmod +x a/tool";
    check_cases({
        {"by open", ":", "cat f", "echo new >f", "appeared f"},
        {"by stat", ":", "test -e f", "echo new >f", "appeared f"},
        {"by access", ":", "test -r f", "echo new >f", "appeared f"},
        {"along PATH", "mkdir a b; cp /bin/true b/tool", "PATH=$PWD/a:$PWD/b tool", tool, "appeared a/tool"},
        {"along PATH, by exec", "mkdir a b; cp /bin/true b/tool", "env PATH=$PWD/a:$PWD/b tool", tool,
         "appeared a/tool"},
        {"at the end of a dangling link", "ln -s f l", "cat l", "echo new >f", "appeared f"},
        {"in the way of mkdir", ":", "mkdir d; rmdir d", "mkdir d", "appeared d"},
        {"in a directory that the guest had made", ":", "mkdir -p d/e; cat d/e/f", "echo new >d/e/f",
         "appeared d/e/f"},
        {"a FIFO", "mkfifo p", "test -p p", "rm p", "vanished p"},
        {"a file", old_file, "cat f", "rm f", "vanished f"},
        {"a program", "cp /bin/true p", "./p", "rm p", "vanished p"},
        {"made by the guest, and never read", ":", "echo mine >f", "rm f", "vanished f"},
        {"written by the guest, and never read", old_file, "echo mine >f", "rm f", "vanished f"},
        {"where the guest had a temporary file", ":", "echo mine >f; unlink f", "echo theirs >f",
         "appeared f"},
        {"a link", old_file + "; ln -s f l", "cat l", "rm l", "vanished l"},
        {"the source of a link", old_file, "link f g; unlink g", "rm f", "vanished f"},
        {"the directory of a new file", "mkdir d", "echo x >d/out; rm -f d/out", "rmdir d", "vanished d"},
    });

    const VerifyResult verify_result = check_case(
        {"with its directory", "mkdir -p d/e; echo one >d/e/f", "cat d/e/f", "rm -r d", "vanished d/e/f"});
    CHECK(verify_result.get_json("/causes/0/folder").ends_with("/d"));
    CHECK(verify_result.get_json("/causes/0/after") == "null");
}

TEST_CASE("other names in a directory are `listing`") {
    check_cases({
        {"one more", "mkdir d; touch d/a", "ls d", "touch d/b", "listing d"},
        {"one renamed", "mkdir d; touch d/a", "echo d/*", "mv d/a d/b", "listing d"},
        {"in the way of rmdir", "mkdir d; touch d/a", "rmdir d", "rm d/a", "listing d"},
    });

    const VerifyResult verify_result =
        check_case({"named", "mkdir d; touch d/a d/b", "ls d", "mv d/a d/c", "listing d"});
    CHECK(verify_result.get_json("/causes/0/added") == R"(["c"])");
    CHECK(verify_result.get_json("/causes/0/removed") == R"(["a"])");
    CHECK(contains(verify_result.err, "The host removed a, and added c."));
}

TEST_CASE("a retargeted symlink is `link`") {
    const std::string versions = "mkdir v1 v2; echo one >v1/f; echo two >v2/f; ";
    check_cases({
        {"read", "ln -s a l", "readlink l", "ln -sfn b l", "link l"},
        {"followed", versions + "ln -s v1/f l", "cat l", "ln -sfn v2/f l", "link l"},
        {"in the middle of a path", versions + "ln -s v1 l", "cat l/f", "ln -sfn v2 l", "link l"},
        {"second in a chain", versions + "ln -s v1 m; ln -s m/f l", "cat l", "ln -sfn v2 m", "link m"},
        {"to nowhere", versions + "ln -s v1 l", "cat l/f", "ln -sfn v3 l", "link l"},
        {"in place of a file", versions + "cp v1/f l", "cat l", "ln -sf v2/f l", "link l"},
        {"entered", versions + "ln -s v1 l", "cd l; cat f", "ln -sfn v2 l", "link l"},
        {"entered, and its name asked", versions + "ln -s v1 l", "cd l; pwd -P", "ln -sfn v2 l", "link l"},
        {"seen through /proc", versions + "ln -s v1 l", "readlink /proc/self/fd/0 <l/f", "ln -sfn v2 l",
         "link l"},
        {"written through", versions + "ln -s v1 l", "echo x >l/out", "ln -sfn v2 l", "link l"},
        {"to a program", "ln -s /bin/true l", "./l", "ln -sfn /bin/false l", "link l"},
    });
}

TEST_CASE("a mode, an owner or an mtime that the guest uses is `metadata`") {
    const std::string touch_f = "touch -d @1200000000 f";
    const std::string two_old_files = old_file + "; cp -p f g";
    check_cases({
        {"mode", old_file, "stat -c %a f", "chmod 600 f", "metadata f"},
        {"a directory where a file was", old_file, "cat f/x", "rm f; mkdir f", "metadata f"},
        {"mode of a file that the guest made", ":", "echo mine >f", "chmod 700 f", "metadata f"},
        {"permission to run", "cp /bin/true p", "./p", "chmod -x p", "metadata p"},
        {"an extended attribute", old_file, "cp -a f copy",
         R"(python3 -c 'import os; os.setxattr("f", "user.a", b"1")')", "metadata f"},
        {"mtime, printed", old_file, "stat -c %Y f", touch_f, "metadata f"},
        {"mtime, compared", old_file + "; touch -d @1100000000 g", "if [ f -nt g ]; then /bin/true; fi",
         touch_f, "metadata f"},
        {"mtime, copied", old_file, "cp -p f copy", touch_f, "metadata f"},
        {"mtime, seen by make",
         old_file + R"(; touch -d @1100000000 out; printf 'out: f\n\ttouch out\n' >Makefile)", "make",
         touch_f, "metadata f"},
        {"mtime, while another process saw another", two_old_files,
         "stat -c %s g; stat -c %Y f; stat -c %s g", touch_f + " g", "metadata f"},
    });
    if (::geteuid() == 0) check_case({"owner", old_file, "stat -c %u f", "chown 1 f", "metadata f"});

    const VerifyResult guess =
        check_case({"two mtimes", two_old_files, "stat --printf %Y g f", "touch f g", "metadata f"});
    CHECK(guess.get_json("/causes/0/rivals/0").ends_with("/g"));
    CHECK(contains(guess.err, "The cause is ambiguous"));
}

TEST_CASE("a directory that may no longer be searched is the cause, not the file in it") {
    const VerifyFixture fixture("mkdir d; echo one >d/f");
    CommandSetup setup = fixture.make_setup();
    setup.lockdown = true;
    RunningCommand command(fixture.make_verify_command("cat d/f; pause"), setup);
    fixture.wait_for_pause(1);
    fixture.run_on_host("chmod 0 d");
    const VerifyResult verify_result = fixture.parse_result(command.finish());
    fixture.run_on_host("chmod 755 d");
    CAPTURE(verify_result);
    CHECK(verify_result.causes == Names{"metadata d"});
}

TEST_CASE("a name with a newline and bytes that are not UTF-8 stays on one line") {
    const std::string name = R"sh("$(printf 'a\nb\377')")sh";
    const VerifyResult verify_result = check_case(
        {"odd name", "echo one >" + name, "cat " + name, "echo two >" + name, "content a\nb\uFFFD"});
    CHECK(verify_result.get_json("/causes/0/path_hex").ends_with(to_hex("/a\nb\377")));
    CHECK(contains(verify_result.find_stderr_lines("HERMIT_HOST_INPUT_CHANGED").at(0), R"(/a\nb\xff)"));
}

TEST_CASE("a change is found even if it was reverted") {
    const VerifyFixture fixture(old_file + "; ln -s f l; echo two >g; echo old >decoy");
    const std::string guest = "exec 7<decoy; cat l; pause; cat l; pause";
    SUBCASE("of bytes") {
        const VerifyResult verify_result =
            fixture.verify(guest, {edit_keeping_mtime + "; echo new >decoy", old_file});
        CAPTURE(verify_result);
        CHECK(verify_result.causes == Names{"content f"});
        CHECK(verify_result.other_changes == Names{"content decoy"});
    }
    SUBCASE("of a link") {
        const VerifyResult verify_result =
            fixture.verify(guest, {"ln -sfn g l; echo new >decoy", "ln -sfn f l"});
        CAPTURE(verify_result);
        CHECK(verify_result.causes == Names{"link l"});
    }
}

TEST_CASE("a change during the second run is found") {
    const VerifyFixture fixture(old_file);
    // Only the second run's output is passed on, and it stalls until that is read.
    RunningCommand command(fixture.make_verify_command("echo begun; head -c 8000000 /dev/zero; cat f"),
                           fixture.make_setup());
    command.wait_for_stdout("begun");
    fixture.run_on_host(edit_keeping_mtime);
    const VerifyResult verify_result = fixture.parse_result(command.finish());
    CAPTURE(verify_result);
    CHECK(verify_result.causes == Names{"content f"});
}

TEST_CASE("a change is found when it makes the second run time out") {
    const VerifyFixture fixture(old_file);
    const VerifyResult verify_result = fixture.verify("read -r x <f; pause; while [ $x = two ]; do :; done",
                                                      {edit_keeping_mtime}, {"--timeout", "3"});
    CAPTURE(verify_result);
    CHECK(verify_result.status == 1);
    CHECK(verify_result.causes == Names{"content f"});
}

TEST_CASE("a change is found when the first run timed out without it") {
    const VerifyResult verify_result = VerifyFixture().verify(
        "test -e flag && exit; pause; while :; do :; done", {"touch flag"}, {"--timeout", "3"});
    CAPTURE(verify_result);
    CHECK(verify_result.status == 1);
    CHECK(verify_result.causes == Names{"appeared flag"});
    CHECK(contains(verify_result.err, "status: timed out, then exit 0"));
}

TEST_CASE("a change that the guest does not observe is no divergence") {
    const VerifyFixture fixture(old_file + "; cp f decoy; ln -s f l");
    const auto check_matches = [&](const std::string& change, const Names& other_changes) {
        const VerifyResult verify_result = fixture.verify("exec 7<decoy; cat f l; pause; cat f l", {change});
        INFO(change, "\n", verify_result);
        CHECK(verify_result.status == 0);
        CHECK(verify_result.get_json("/verdict") == "matched");
        CHECK(verify_result.causes.empty());
        CHECK(verify_result.other_changes == other_changes);
        fixture.run_on_host("rm " + fixture.get_external_directory() / "pause1");
    };
    check_matches("cp f new; mv new f", {});
    check_matches("touch f", {});
    check_matches("echo longer >decoy", {"content decoy"});
}

TEST_CASE("a name that only one run makes is no change of the host") {
    const VerifyResult verify_result =
        VerifyFixture("echo one >f; touch g").verify("ls; grep -q two f && rm g; pause", {"echo two >f"});
    CAPTURE(verify_result);
    CHECK(verify_result.causes == Names{"content f"});
    CHECK(verify_result.other_changes.empty());
}

TEST_CASE("the first change that is read is the cause, and a later one is listed apart") {
    const VerifyFixture fixture("echo one >a; echo one >b");
    const VerifyResult verify_result =
        fixture.verify("cat b a >out; echo x >>mine; cat mine; pause", {"echo two >a; echo two >b"});
    CAPTURE(verify_result);
    CHECK(verify_result.causes == Names{"content b"});
    CHECK(verify_result.other_changes == Names{"content a"});
    CHECK(verify_result.get_json("/differing_outputs") == "[\"" + fixture.get_directory() / "out" + "\"]");
    CHECK(verify_result.get_json("/causes/0/before/content") == to_hex(sha256("one\n")));
    CHECK(verify_result.get_json("/causes/0/after/content") == to_hex(sha256("two\n")));
}

}  // namespace
}  // namespace reprise
