// A host that lacks what Reprise needs, or that others use at the same time.
#include <doctest/doctest.h>
#include <fmt/core.h>

#include <list>

#include "tests/faults/file_size_limit.hpp"
#include "tests/support/command.hpp"
#include "tests/support/fixtures.hpp"

namespace reprise {
namespace {

// `wrapper` is given the command to run.
CommandResult run_under(Arguments wrapper, const Arguments& arguments) {
    for (std::string& expected_part : make_reprise_command(arguments))
        wrapper.push_back(std::move(expected_part));
    return run_native(wrapper);
}

void check_internal_error(const CommandResult& result,
                          std::initializer_list<std::string_view> expected_parts) {
    CAPTURE(result);
    CHECK(result.status == 125);
    for (const std::string_view expected_part : expected_parts) CHECK(contains(result.err, expected_part));
}

TEST_CASE("the error for a required syscall that the host denies says what to allow") {
    const std::string deny = compile_c_guest(R"(
        #include <errno.h>
        #include <seccomp.h>
        #include <unistd.h>
        int main(int argc, char **argv) {
            scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
            seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), seccomp_syscall_resolve_name(argv[1]), 0);
            return seccomp_load(filter) || execv(argv[2], argv + 2);
        })",
                                             {"-lseccomp"});
    for (const char* call : {"ptrace", "shmget"}) {
        const CommandResult result = run_under({deny, call}, {"run", "--verify", "echo", "ran"});
        check_internal_error(result, {call == std::string("ptrace") ? "Allow ptrace" : "shared memory"});
        CHECK(result.out.empty());
    }
}

TEST_CASE("a Reprise that is already traced says so") {
    const std::string follow_forks = compile_c_guest(R"(
        #include <signal.h>
        #include <sys/ptrace.h>
        #include <sys/wait.h>
        #include <unistd.h>
        int main(int argc, char **argv) {
            int gate[2], status;
            pipe(gate);
            pid_t command = fork(), task;
            if (command == 0) return read(gate[0], &status, 1) < 0 || execv(argv[1], argv + 1);
            ptrace(PTRACE_SEIZE, command, 0, PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE);
            write(gate[1], "", 1);
            while ((task = waitpid(-1, &status, __WALL)) != command || WIFSTOPPED(status))
                ptrace(PTRACE_CONT, task, 0, status >> 16 ? 0 : WSTOPSIG(status));
            return WEXITSTATUS(status);
        })");
    check_internal_error(run_under({follow_forks}, {"run", "true"}),
                         {"cannot trace the command", "strace -f"});
}

TEST_CASE("Reprise within Reprise says that this cannot be") {
    check_internal_error(
        run_under(make_reprise_command({"run", "-e", "REPRISE_STATE_DIR", "--"}), {"run", "true"}),
        {"under Reprise"});
}

TEST_CASE("a state directory that cannot be written stops a verification before the guest acts") {
    const ScratchDirectory directory;
    const CommandSetup setup{.cwd = directory.path(),
                             .lockdown = true,
                             .environment = {"REPRISE_STATE_DIR=" + directory / "state"}};
    directory.write("f", "old");
    REQUIRE(run_native({"mkdir", "-m", "500", "state"}, setup).status == 0);
    check_internal_error(run_reprise({"run", "--verify", "sh", "-c", "echo new >f"}, setup),
                         {directory / "state", "Permission denied", "REPRISE_STATE_DIR"});
    CHECK(directory.read("f") == "old");
    CHECK(run_reprise({"run", "cat", "f"}, setup).out == "old");
}

TEST_CASE("a full state directory stops a verification before the guest destroys anything") {
    const ScratchDirectory directory;
    const std::string large(size_t{1} << 20, 'x');
    directory.write("f", large);
    const auto verify = [&](const std::string& script) {
        return run_native(add_file_size_limit(make_reprise_command({"run", "--verify", "sh", "-c", script})),
                          {.cwd = directory.path()});
    };
    check_internal_error(verify("echo new >f"), {"cannot save " + directory / "f", "REPRISE_STATE_DIR"});
    CHECK((directory.read("f") == large));
    check_internal_error(verify("cat f"), {"output", "REPRISE_STATE_DIR"});
}

TEST_CASE("a state directory may hold the user's own files") {
    const ScratchDirectory directory;
    const Arguments names{"drafts/novel/text", "journals/travel/text", "snapshots/monday/text"};
    for (const std::string& name : names) directory.write(name, "mine");
    const CommandSetup setup{.environment = {"REPRISE_STATE_DIR=" + directory.path()}};
    CHECK(run_reprise({"run", "--verify", "touch", "file"}, setup).status == 0);
    for (const std::string& name : names) CHECK(directory.exists(name));
}

TEST_CASE("eight runs at once, with the same port and temporary names, each give the result of one") {
    const std::string script = R"(
import os, socket, sys, tempfile
server = socket.create_server(("127.0.0.1", 45678))
client = socket.create_connection(server.getsockname())
fixed = open(os.environ["TMPDIR"] + "/fixed", "x")
print(client.getsockname(), tempfile.mkstemp(), os.getpid(), flush=True)
sys.stdin.read()
client.sendall(b"hello")
print(server.accept()[0].recv(5), sorted(os.listdir(os.environ["TMPDIR"])))
)";
    const ScratchDirectory shared;
    const CommandSetup setup{.environment = {"HOME=/nonexistent", "REPRISE_STATE_DIR=" + shared / "state"}};
    const auto command = [&](Arguments options) {
        options.insert(options.end(), {"--", "/usr/bin/python3", "-Ic", script});
        return make_reprise_command(options);
    };
    const CommandResult alone = run_native(command({"run"}), setup);
    CAPTURE(alone);
    REQUIRE(contains(alone.out, "b'hello' ['fixed', "));

    std::list<RunningCommand> runs;
    for (int i = 0; i < 4; ++i) runs.emplace_back(command({"run"}), setup).wait_for_stdout("\n");
    for (int i = 0; i < 4; ++i) runs.emplace_back(command({"run", "--verify"}), setup).close_input();
    for (; !runs.empty(); runs.pop_back()) {
        const CommandResult result = runs.back().finish();
        CAPTURE(result);
        CHECK(result.status == 0);
        CHECK(result.out == alone.out);
    }
}

}  // namespace
}  // namespace reprise
