// However a session ends, nothing of its tree is left.
#include "sandbox/process_tree.hpp"
#include "tests/sandbox/session_helpers.hpp"
#include "tests/support/fixtures.hpp"
#include "tests/support/processes.hpp"

using namespace reprise;

namespace {

// Prints the pid of a grandchild that has left the session and ignores SIGTERM.
const std::string sigterm_ignoring_tree =
    R"(sh -c 'setsid sh -c "trap \"\" TERM; echo \$\$; exec sleep 1000"; true' & )";

// For a forked process, which must never return into the tests. Writes that pid to `pid_pipe`.
[[noreturn]] void own_sigterm_ignoring_tree(int pid_pipe) noexcept {
    ::setpgid(0, 0);
    ProcessSession session(make_shell_options(sigterm_ignoring_tree + "wait"));
    const pid_t descendant = std::stoi(read_line(session));
    if (::write(pid_pipe, &descendant, sizeof descendant) > 0) session.wait(hang_timeout);
    ::_exit(1);
}

}  // namespace

TEST_CASE("a descendant in a session of its own is ended with the rest") {
    std::optional<ProcessSession> session(std::in_place, make_shell_options(sigterm_ignoring_tree + "wait"));
    const WatchedProcess descendant(std::stoi(read_line(*session)));
    const WatchedProcess supervisor(session->keeper_pid());
    SUBCASE("by close, which can be repeated") {
        session->close();
        session->close();
        session->terminate();
        CHECK(!session->alive());
        CHECK(session->read().eof);
    }
    SUBCASE("by the destructor") { session.reset(); }
    SUBCASE("by terminate") {
        session->terminate();
        CHECK(session->status() == SIGTERM);
    }
    SUBCASE("by a wait that expires") { CHECK(!session->wait(std::chrono::milliseconds(1))); }
    SUBCASE("by a wait that is cancelled") {
        std::stop_source cancellation;
        const std::jthread other([&] { cancellation.request_stop(); });
        CHECK(!session->wait({}, cancellation.get_token()));
    }
    CHECK(descendant.has_exited());
    CHECK(supervisor.has_exited());
}

TEST_CASE("a wait with tree termination disabled leaves the tree running") {
    ProcessSession session({.command = {"cat"}});
    CHECK(!session.wait(std::chrono::milliseconds(1), {}, false));
    CHECK(session.alive());
    session.close_write();
    CHECK(session.wait(hang_timeout) == 0);
}

TEST_CASE("a wait expires although the output never pauses") {
    ProcessSession session({.command = {"yes"}, .output_bytes = std::nullopt});
    CHECK(!session.wait(std::chrono::milliseconds(5)));
    CHECK(session.status() == SIGTERM);
}

TEST_CASE("terminate kills a command that ignores SIGTERM") {
    ProcessSession session(make_shell_options("trap '' TERM; echo ready; read line"));
    read_line(session);
    session.terminate();
    CHECK(session.status() == SIGKILL);
}

TEST_CASE("a leader that exits before its children is no failure") {
    SessionOptions options = make_shell_options("exec 3<&0; cat <&3 & exit 4");
    options.memory_bytes = 1024 * mebibyte;
    ProcessSession session(options);
    CHECK(session.wait(hang_timeout) == W_EXITCODE(4, 0));
    session.write("from the orphan\n");
    CHECK(read_line(session) == "from the orphan\n");
    session.close();
    CHECK(session.fault() == SessionFault::none);
}

TEST_CASE("the tree does not outlive an owner whose whole group is killed") {
    std::array<int, 2> pid_pipe{};
    REQUIRE(::pipe(pid_pipe.data()) == 0);
    const UniqueFd pid_reader(pid_pipe[0]);
    UniqueFd pid_writer(pid_pipe[1]);
    const pid_t owner = ::fork();
    REQUIRE(owner >= 0);
    if (owner == 0) own_sigterm_ignoring_tree(pid_writer.get());
    pid_writer.reset();
    pid_t pid = 0;
    REQUIRE(::read(pid_reader.get(), &pid, sizeof pid) == sizeof pid);
    const WatchedProcess descendant(pid);
    ::kill(-owner, SIGKILL);
    ::waitpid(owner, nullptr, 0);
    CHECK(descendant.wait_for_exit());
}

TEST_CASE("a killed supervisor is a supervision failure, and the command is killed") {
    ProcessSession session({.command = {"cat"}});
    const WatchedProcess command(session.pid());
    ::kill(session.keeper_pid(), SIGKILL);
    CHECK(contains(get_error_message([&] { session.wait(hang_timeout); }), "supervision failed"));
    CHECK(session.fault() == SessionFault::supervision);
    CHECK(command.wait_for_exit());
}

TEST_CASE("the supervisor reaps the children that are created for it") {
    const std::string maker = compile_c_guest(R"(
        #define _GNU_SOURCE
        #include <sched.h>
        #include <signal.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        int main(void) {
            static pid_t siblings[500];
            for (int i = 0; i < 500; i++) {
                siblings[i] = syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0, 0, 0, 0);
                if (siblings[i] <= 0) _exit(1);
            }
            for (int i = 0; i < 500; i++)
                while (kill(siblings[i], 0) == 0) usleep(1000);
            write(1, "reaped\n", 7);
            pause();
        })");
    ProcessSession session({.command = {maker}});
    CHECK(read_line(session) == "reaped\n");
    CHECK(list_descendants(session.keeper_pid()) == std::vector{session.pid()});
}

TEST_CASE("concurrent sessions do not inherit each other's pipes") {
    ProcessSession first({.command = {"cat"}});
    ProcessSession later({.command = {"cat"}});
    first.close_write();
    CHECK(first.wait(hang_timeout) == 0);
    CHECK(later.alive());
}

TEST_CASE("a process that keeps forking and leaving its group does not escape the supervisor") {
    const std::string hopper = compile_c_guest(R"(
        #include <unistd.h>
        int main(void) {
            for (int hops = 0; hops < 20000; hops++) {
                if (fork()) _exit(0);
                setsid();
                if (hops == 50) write(1, "hopping\n", 8);
            }
            write(1, "got away\n", 9);
        })");
    ProcessSession session({.command = {hopper}});
    read_line(session);
    session.kill();
    CHECK(read_to_end(session).out.empty());
}
