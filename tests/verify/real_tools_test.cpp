// Verifies compilers, make, git and Python.
#include <unistd.h>

#include "tests/support/fixtures.hpp"
#include "tests/verify/verify_fixture.hpp"

namespace reprise {
namespace {

const std::string c_project = R"(echo '#define N 1' >n.h
printf '#include "n.h"\nint main(void) { return N; }\n' >main.c
printf 'main: main.c n.h\n\t@cc -o main main.c\n' >Makefile)";
const std::string git = "git -c user.name=a -c user.email=a@example.org ";
const std::string repository = "echo one >f; git init -q -b main; git add f; " + git + "commit -qm one";

// Python's cache goes by whole seconds, and so misses a quicker edit natively too.
const std::string python_module = "echo 'n = 1' >m.py; touch -d '1 minute ago' m.py";

TEST_CASE("a same-size edit between two invocations is seen") {
    struct Tool {
        std::string setup_script, script, edit, before, after;
    };
    for (const Tool& tool : std::vector<Tool>{
             {c_project, "make -s && ./main; echo $?", "sleep 0.02; echo '#define N 2' >n.h", "1\n", "2\n"},
             {repository, "git status --short; git diff --stat | wc -l", "echo two >f", "0\n", " M f\n2\n"},
             {python_module, "/usr/bin/python3 -c 'import m; print(m.n)'; ls", "echo 'n = 2' >m.py",
              "1\n__pycache__\nm.py\n", "2\n__pycache__\nm.py\n"}}) {
        for (const Arguments& start : {Arguments{"run"}, Arguments{"run", "--verify"}}) {
            const VerifyFixture fixture(tool.setup_script);
            const Arguments arguments = start + Arguments{"sh", "-c", tool.script + "; true"};
            const CommandResult first = run_reprise(arguments, fixture.make_setup());
            fixture.run_on_host(tool.edit);
            const CommandResult second_one = run_reprise(arguments, fixture.make_setup());
            INFO(tool.script, "\n", first, "\n", second_one);
            CHECK(first.out == tool.before);
            CHECK(second_one.out == tool.after);
            CHECK(second_one.status == 0);
            CHECK(!contains(first.err + second_one.err, "future"));
        }
    }
}

TEST_CASE("a header, a module and a commit are named under the tool that read them") {
    const VerifyResult header =
        VerifyFixture(c_project).verify("cc -c main.c; pause", {"echo '#define N 2' >n.h"});
    CAPTURE(header);
    CHECK(header.causes == Names{"content n.h"});
    CHECK(header.get_json("/first_divergence/command/0").ends_with("/cc1"));
    CHECK(header.get_json("/differing_outputs/0").ends_with("/main.o"));

    const VerifyResult module =
        VerifyFixture().verify("/usr/bin/python3 -Bc 'import json'; pause", {"touch json.py"});
    CAPTURE(module);
    CHECK(module.get_json("/causes/0/added") == R"(["json.py"])");

    const VerifyResult commit =
        VerifyFixture(repository).verify("git log; pause", {git + "commit --allow-empty -qm two"});
    CAPTURE(commit);
    CHECK(commit.causes == Names{"content .git/refs/heads/main"});
}

TEST_CASE("the event log is the same with patching on and off") {
    const VerifyFixture fixture(c_project + "; " + python_module);
    const std::string script =
        "make -s; /usr/bin/python3 -Bc 'import m, random; print(random.random())' | sort; rm main";
    const std::string patched = fixture.record_log("patched", script);
    const VerifyResult verify_result =
        fixture.run_log_diff(patched, fixture.record_log("unpatched", script, {"--no-patching"}));
    CAPTURE(verify_result);
    CHECK(verify_result.status == 0);
    CHECK(verify_result.get_json("/guest_exit_code") == "0");
}

TEST_CASE("time, entropy, temporary names and new files are the same in separate invocations") {
    const Arguments command{"run", fixed_epoch_flag, "bash", "-c",
                            "date +%s.%N; echo $RANDOM $$; mktemp -u; touch f; stat f; rm f"};
    const VerifyFixture fixture;
    CommandSetup setup{.cwd = fixture.get_directory().path(), .lockdown = true};
    const CommandResult first = run_reprise(command, setup);
    CAPTURE(first);
    REQUIRE(contains(first.out, "Modify: 2130"));
    CHECK(run_reprise(command, setup).out == first.out);

    // Lockdown turns root into another user.
    setup.lockdown = false;
    Arguments same_user = make_reprise_command(command);
    if (::geteuid() == 0)
        same_user.insert(same_user.begin(), {"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"});
    CHECK(run_native(same_user, setup).out == first.out);
}

TEST_CASE("the workloads verify under lockdown, with their native output") {
    for (const char* name : {"spawn", "compile", "tree", "git", "python", "sqlite", "pipeline"}) {
        SUBCASE(name) {
            const std::string script = get_fixture_path(std::string("workloads/") + name + ".sh");
            const CommandSetup setup{.lockdown = true, .environment = {"PATH=/usr/bin:/bin"}};
            const CommandResult native = run_native({"sh", script}, setup);
            const CommandResult result = run_reprise({"run", "--verify", "sh", script}, setup);
            INFO(native, "\n", result);
            CHECK(result.status == 0);
            CHECK(!result.out.empty());
            CHECK(result.out == native.out);
        }
    }
}

}  // namespace
}  // namespace reprise
