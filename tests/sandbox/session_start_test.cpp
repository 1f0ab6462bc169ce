// A command's initial state, and how start failures are reported.
#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>

#include <future>

#include "base/files.hpp"
#include "tests/sandbox/session_helpers.hpp"
#include "tests/support/processes.hpp"

using namespace reprise;

namespace {

std::optional<StartError::Cause> get_start_error_cause(const SessionOptions& options) {
    try {
        const ProcessSession session(options);
    } catch (const StartError& error) {
        return error.cause();
    }
    return std::nullopt;
}

}  // namespace

TEST_CASE("the command leads its own group, as a child of the supervisor") {
    ProcessSession session(make_shell_options("echo $$ $PPID; read line"));
    CHECK(read_line(session) == fmt::format("{} {}\n", session.pid(), session.keeper_pid()));
    CHECK(::getpgid(session.pid()) == session.pid());
    CHECK(::getpgid(session.keeper_pid()) != ::getpgid(0));
}

TEST_CASE("the environment is scrubbed unless one is given") {
    ::setenv("SESSION_SECRET", "1", 1);
    const std::string scrubbed = get_session_output({.command = {"env"}});
    CHECK(contains(scrubbed, "TZ=UTC\n"));
    CHECK(!contains(scrubbed, "SESSION_SECRET"));
    CHECK(get_session_output({.command = {"env"}, .environment = Environment{"B=1", "A=2"}}) == "B=1\nA=2\n");
}

TEST_CASE("the working directory applies before the program is looked for") {
    const ScratchDirectory directory;
    directory.write("where", "#!/bin/sh\npwd\n", 0755);
    CHECK(get_session_output({.command = {"./where"}, .workdir = directory.path()}) ==
          directory.path() + "\n");
    const SessionOptions lost{.command = {"true"}, .workdir = directory / "missing"};
    CHECK(get_start_error_cause({.command = {"./absent"}, .workdir = directory.path()}) ==
          StartError::Cause::not_found);
    CHECK_THROWS_AS(get_start_error_cause(lost), Error);
    CHECK(contains(get_start_error(lost), "working directory " + directory / "missing"));
}

TEST_CASE("only the standard streams are inherited") {
    const UniqueFd leaked(::open("/dev/null", O_RDONLY));
    CHECK(get_session_output(make_shell_options("ls /proc/$$/fd; true")) == "0\n1\n2\n");
}

TEST_CASE("an owner without standard input still gives the command all three streams") {
    const UniqueFd saved(::dup(STDIN_FILENO));
    ::close(STDIN_FILENO);
    {
        ProcessSession session(make_shell_options("cat; echo err >&2"));
        session.write("out\n");
        session.close_write();
        const SessionOutput output = read_to_end(session);
        CHECK(output.out == "out\n");
        CHECK(output.err == "err\n");
    }
    ::dup2(saved.get(), STDIN_FILENO);
}

TEST_CASE("signals that the owner blocks or ignores are back to their defaults") {
    sigset_t blocked;
    ::sigemptyset(&blocked);
    ::sigaddset(&blocked, SIGUSR1);
    ::pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
    const auto old_pipe = std::signal(SIGPIPE, SIG_IGN);
    const auto old_child = std::signal(SIGCHLD, SIG_IGN);
    {
        ProcessSession session({.command = {"grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"}});
        CHECK(read_to_end(session).out == "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n");
        CHECK(session.wait(hang_timeout) == 0);
    }
    std::signal(SIGCHLD, old_child);
    std::signal(SIGPIPE, old_pipe);
    ::pthread_sigmask(SIG_UNBLOCK, &blocked, nullptr);
}

TEST_CASE("the program is looked for in the guest's PATH") {
    const ScratchDirectory directory;
    directory.write("first/tool", "#!/bin/sh\necho first\n", 0644);
    directory.write("second/tool", "#!/bin/sh\necho second\n", 0755);
    directory.write("second/bare", "echo no interpreter line: $1\n", 0755);
    directory.write("second/orphan", "#!/missing/interpreter\n", 0755);
    directory.write("first/plain", "", 0644);
    const auto with = [&](Arguments command) {
        return SessionOptions{
            .command = std::move(command),
            .environment = Environment{fmt::format("PATH=/missing:{0}/first:{0}/second", directory.path())}};
    };
    CHECK(get_session_output(with({"tool"})) == "second\n");
    CHECK(get_session_output(with({"bare", "fine"})) == "no interpreter line: fine\n");
    CHECK(get_start_error_cause(with({"true"})) == StartError::Cause::not_found);
    CHECK(get_start_error_cause(with({""})) == StartError::Cause::not_found);
    CHECK(get_start_error_cause(with({"plain"})) == StartError::Cause::not_runnable);
    CHECK(get_start_error_cause(with({directory.path()})) == StartError::Cause::not_runnable);
    CHECK(contains(get_start_error(with({"orphan"})), "interpreter"));
    CHECK(get_session_output({.command = {"tool"},
                              .environment = Environment{"PATH=/missing:"},
                              .workdir = directory / "second"}) == "second\n");
}

TEST_CASE("commands that cannot be passed to exec are refused") {
    CHECK(contains(get_start_error({}), "no command"));
    CHECK(contains(get_start_error({.command = {"echo", std::string("a\0b", 3)}}), "NUL"));
}

TEST_CASE("limits are set soft and hard, for the command alone") {
    SessionOptions options =
        make_shell_options("for s in -S -H; do for l in -v -n -f -t; do ulimit $s $l; done; done");
    options.limits = {.mem_mb = 32, .nofile = 8, .fsize_mb = 1, .cpu = 100};
    const std::string own_limits = read_file("/proc/self/limits");
    CHECK(get_session_output(options) == "32768\n8\n2048\n100\n32768\n8\n2048\n100\n");
    CHECK(read_file("/proc/self/limits") == own_limits);
}

TEST_CASE("a limit that cannot be set is named, and the command does not run") {
    const ScratchDirectory directory;
    const auto error_with = [&](const Limits& limits) {
        return get_start_error({.command = {"touch", directory / "ran"}, .limits = limits});
    };
    CHECK(contains(error_with({.nofile = uint64_t{1} << 40}), "cannot set the limit nofile = 1099511627776"));
    CHECK(contains(error_with({.nproc = 5}), "cannot set the limit nproc = 5"));
    CHECK(contains(error_with({.mem_mb = uint64_t{1} << 44}), "too large"));
    CHECK(!directory.exists("ran"));
}

TEST_CASE("on_fork runs before the exec, and before_exec in the command's process") {
    SessionOptions options = make_shell_options("umask");
    pid_t forked = 0;
    options.on_fork = [&](pid_t pid) {
        forked = pid;
        CHECK(try_read_link(fmt::format("/proc/{}/exe", pid)) == try_read_link("/proc/self/exe"));
    };
    options.before_exec = [] { return ::umask(0123), 0; };
    ProcessSession session(options);
    CHECK(forked == session.pid());
    CHECK(read_to_end(session).out == "0123\n");
}

TEST_CASE("a hook that fails leaves no process") {
    const ScratchDirectory directory;
    SessionOptions options{.command = {"touch", directory / "ran"}};
    std::optional<WatchedProcess> command;
    options.before_exec = [] { return EPERM; };
    CHECK(contains(get_start_error(options), std::strerror(EPERM)));
    options.before_exec = nullptr;
    options.on_fork = [&](pid_t pid) {
        command.emplace(pid);
        fail("cannot attach");
    };
    CHECK(get_start_error(options) == "cannot attach");
    CHECK((command && command->has_exited()));
    CHECK(!directory.exists("ran"));
}

TEST_CASE("a process that is killed before its exec does not hang the constructor") {
    SessionOptions options{.command = {"true"}};
    options.on_fork = [](pid_t pid) { ::kill(pid, SIGKILL); };
    ProcessSession session(options);
    CHECK(session.wait(hang_timeout) == SIGKILL);
    session.close();
    CHECK(session.fault() == SessionFault::none);
}

TEST_CASE("another thread can trace the command from before its exec") {
    SessionOptions options = make_shell_options("exit 7");
    std::promise<void> attached;
    std::future<int> execs;
    options.on_fork = [&](pid_t pid) {
        execs = std::async(std::launch::async, [&attached, pid] {
            ::ptrace(PTRACE_SEIZE, pid, 0, PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL);
            attached.set_value();
            int count = 0;
            for (int status = 0; ::waitpid(pid, &status, __WALL) == pid && WIFSTOPPED(status); ++count)
                ::ptrace(PTRACE_CONT, pid, 0, 0);
            return count;
        });
        attached.get_future().wait();
    };
    ProcessSession session(options);
    CHECK(session.wait(hang_timeout) == W_EXITCODE(7, 0));
    CHECK(execs.get() == 1);
}
