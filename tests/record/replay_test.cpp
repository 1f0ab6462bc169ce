// A replay reproduces the recorded run regardless of the host's current state.
#include <arpa/inet.h>
#include <fmt/core.h>
#include <poll.h>

#include <csignal>
#include <filesystem>
#include <sstream>

#include "base/unique_fd.hpp"
#include "tests/record/record_fixture.hpp"
#include "tests/support/fixtures.hpp"

namespace reprise {

TEST_CASE("files, listings, links, variables, users, time and entropy come from the recording") {
    const RecordFixture fixture;
    fixture.work_directory.write("tree/a", "first\n");
    fixture.work_directory.write("tree/b", "second\n");
    fixture.work_directory.write("tool", "#!/bin/sh\necho tool $1\n", 0755);
    std::filesystem::create_symlink(fixture.work_directory / "tree/a", fixture.work_directory / "link");
    const CommandResult recorded = fixture.record(
        make_shell_command("cat link tree/b; ls -li tree; pwd; id; ./tool $WORD; date +%N; umask; ulimit -a;"
                           "od -N8 /dev/urandom; cat /proc/loadavg /proc/self/maps; cat absent; exit 7"),
        {"-e", "WORD=kept"});
    INFO(recorded);
    CHECK(recorded.status == 7);
    CHECK(recorded.out.starts_with("first\nsecond\n"));
    CHECK(contains(recorded.out, "tool kept\n"));
    fixture.check_replay(recorded);
    CHECK(fixture.replay_isolated().err == "cat: absent: No such file or directory\n");
}

TEST_CASE("a replay does not modify host files") {
    const RecordFixture fixture;
    fixture.work_directory.write("log", "old\n");
    fixture.work_directory.write("doomed", "x");
    const CommandResult recorded = fixture.record(make_shell_command(
        "echo new >> log; cat log; rm doomed; mkdir made; mv log made; echo x > fresh; cat made/log"));
    CHECK(recorded.out == "old\nnew\nold\nnew\n");

    for (const char* name : {"made", "fresh"}) remove_tree(fixture.work_directory / name);
    fixture.work_directory.write("log", "edited\n");
    fixture.work_directory.write("doomed", "y");
    const CommandResult replayed =
        run_reprise({"replay", fixture.recording_path}, {.cwd = fixture.work_directory.path()});
    CHECK(replayed.out == recorded.out);
    CHECK(replayed.err == "");
    CHECK(fixture.work_directory.read("log") == "edited\n");
    CHECK(fixture.work_directory.read("doomed") == "y");
    CHECK(!fixture.work_directory.exists("made"));
    CHECK(!fixture.work_directory.exists("fresh"));
}

TEST_CASE("what the recorded user was refused stays refused") {
    const RecordFixture fixture;
    fixture.work_directory.write("closed", "secret\n", 0);
    const CommandResult recorded = fixture.record(
        make_shell_command("cat closed; test -w /etc/passwd; echo $?"), {}, {.lockdown = true});
    CHECK(recorded.err == "cat: closed: Permission denied\n");
    const CommandResult replayed = run_reprise({"replay", fixture.recording_path});
    CHECK(replayed.out == "1\n");
    CHECK(replayed.err == recorded.err);
}

TEST_CASE("a file that the host changes in mid-run is replayed as the guest saw it each time") {
    const RecordFixture fixture;
    fixture.work_directory.write("file", "one\n");
    RunningCommand recording = fixture.start_recording(
        make_shell_command("exec 3<file; cat file; read go; cat <&3; cat file; echo $go"));
    recording.wait_for_stdout("one\n");
    fixture.work_directory.write("file", "two, longer\n");
    recording.write("typed late\n");
    const CommandResult recorded = recording.finish();
    CHECK(recorded.out == "one\ntwo, longer\ntwo, longer\ntyped late\n");
    fixture.check_replay(recorded);
}

TEST_CASE("a snapshot is replayed") {
    const RecordFixture fixture;
    fixture.work_directory.write("held/file", "still\n");
    const CommandResult recorded =
        fixture.record(make_shell_command("cd held; cat file; pwd -P; ls"), {"--snapshot", "held"});
    CHECK(recorded.out == "still\n" + fixture.work_directory / "held\nfile\n");
    fixture.check_replay(recorded);
}

TEST_CASE("a varied run is replayed") {
    const RecordFixture fixture;
    fixture.check_replay(fixture.record(
        make_shell_command(
            "touch a b c d; ls -U; for i in 1 2 3 4; do echo $i & done; wait; date; head -3 /proc/self/maps"),
        {"--chaos", "--seed", "5"}));
}

TEST_CASE("an external signal is replayed at the same event") {
    const RecordFixture fixture;
    RunningCommand recording = fixture.start_recording(make_shell_command(
        "trap 'echo got it at $i; exit 9' TERM; echo ready; while :; do i=$((i+1)); echo >&-; done 2>&-"));
    recording.wait_for_stdout("ready\n");
    recording.send_signal(SIGTERM);
    const CommandResult recorded = recording.finish();
    CHECK(contains(recorded.out, "got it"));
    fixture.check_replay(recorded);
}

TEST_CASE("a client replays with its server gone") {
    UniqueFd listener(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    REQUIRE(::bind(listener.get(), reinterpret_cast<sockaddr*>(&address), size) == 0);
    REQUIRE(::listen(listener.get(), 1) == 0);
    ::getsockname(listener.get(), reinterpret_cast<sockaddr*>(&address), &size);

    const RecordFixture fixture;
    RunningCommand recording = fixture.start_recording(
        {"bash", "-c",
         fmt::format("exec 3<>/dev/tcp/127.0.0.1/{}; echo connected; head -1 <&3; cat <&3",
                     ntohs(address.sin_port))},
        {"--network", "host"});
    recording.wait_for_stdout("connected\n");
    {
        const UniqueFd connection(::accept(listener.get(), nullptr, nullptr));
        REQUIRE(::write(connection.get(), "early\n", 6) == 6);
        recording.wait_for_stdout("early\n");
        REQUIRE(::write(connection.get(), "late\n", 5) == 5);
    }
    const CommandResult recorded = recording.finish();
    CHECK(recorded.out == "connected\nearly\nlate\n");

    fixture.check_replay(recorded);
    pollfd caller{listener.get(), POLLIN, 0};
    CHECK(::poll(&caller, 1, 0) == 0);
    listener.reset();
    fixture.check_replay(recorded);
}

TEST_CASE("a truncated run replays up to its last event") {
    const RecordFixture fixture;
    CommandResult recorded;
    int status = 0;
    SUBCASE("timeout, in a loop without calls") {
        recorded =
            fixture.record(make_shell_command("echo before; while :; do :; done"), {"--timeout", "0.3"});
        status = 124;
    }
    SUBCASE("timeout, in a wait for input") {
        recorded = fixture.record(make_shell_command("echo before; cat"), {"--timeout", "0.3"},
                                  {.keep_input = true});
        status = 124;
    }
    SUBCASE("output bound") {
        recorded = fixture.record({"yes"}, {"--output-bytes", "5001"});
        status = 123;
    }
    SUBCASE("deadlock") {
        recorded = fixture.record(make_shell_command("echo before; mkfifo fifo; cat fifo"));
        status = 121;
    }
    SUBCASE("file size limit") {
        recorded = fixture.record(make_shell_command("exec head -c 2000000 /dev/zero > big"),
                                  {"--limit", "fsize_mb=1"});
        status = 128 + SIGXFSZ;
    }
    SUBCASE("SIGTERM") {
        RunningCommand recording = fixture.start_recording(make_shell_command("echo before; cat"));
        recording.wait_for_stdout("before\n");
        recording.send_signal(SIGTERM);
        recording.wait_for_stderr("recorded");
        recorded = recording.finish();
        status = 128 + SIGTERM;
    }
    SUBCASE("no such command") {
        recorded = fixture.record({"no-such-command"});
        status = 127;
    }
    CHECK(recorded.status == status);
    fixture.check_replay(recorded);
}

TEST_CASE("a replay shows live stacks, of a program that is gone") {
    const RecordFixture fixture;
    std::filesystem::copy_file(compile_c_guest(R"(
        #include <unistd.h>
        __attribute__((noinline)) int greet(void) { return write(1, "hi\n", 3) != 3; }
        __attribute__((noinline)) int stumble(int* volatile nowhere) { return *nowhere; }
        int main(void) { return greet() + stumble(0); })"),
                               fixture.work_directory / "program");
    CHECK(fixture.record({"./program"}).status == 128 + SIGSEGV);

    const CommandResult crashed = fixture.replay_isolated({"--log-file", fixture.output_directory / "log"});
    INFO(crashed);
    CHECK(crashed.status == 128 + SIGSEGV);
    CHECK(crashed.err.starts_with("reprise: process 5000001 was killed by SIGSEGV at event "));
    CHECK(crashed.err.find("SIGSEGV") == crashed.err.rfind("SIGSEGV"));
    CHECK(contains(crashed.err, "#0 stumble"));

    const size_t number = crashed.err.find("event ") + sizeof "event";
    const std::string listing = run_reprise({"log-diff", fixture.output_directory / "log"}).out;
    const size_t line = listing.rfind('\n', listing.find("write(1")) + 1;
    const int write_event = std::stoi(listing.substr(line));
    CHECK(write_event < std::stoi(crashed.err.substr(number)));
    const CommandResult stopped =
        fixture.replay_isolated({"--stacktrace-event", std::to_string(write_event)});
    INFO(stopped);
    CHECK(contains(stopped.err, " greet "));
    CHECK(!contains(stopped.err, "/replays/"));
}

TEST_CASE("a replayed deadlock has the recorded report, with module names") {
    const RecordFixture fixture;
    const CommandResult recorded = fixture.record(make_shell_command("mkfifo fifo; exec cat fifo"));
    const CommandResult replayed = fixture.replay_isolated();
    INFO(recorded, replayed);
    CHECK(contains(replayed.err, " (cat)"));
    CHECK(recorded.err.starts_with(replayed.err));
}

TEST_CASE("the scenarios that use the file system replay") {
    for (const char* fixture : {"guests/paths.c", "guests/metadata.c", "guests/notifications.c"}) {
        const std::string program = compile_guest(fixture);
        std::istringstream names(run_native({program}).out);
        for (std::string name; names >> name;) {
            if (name == "directory_change_is_signalled")
                continue;  // F_NOTIFY: see Limits in docs/recording.md
            INFO(name);
            const RecordFixture fixture;
            const CommandResult recorded = fixture.record({program, name});
            CHECK(recorded.out == "passed\n");
            fixture.check_replay(recorded);
        }
    }
}

TEST_CASE("a replay reports the recorded scheduling attributes") {
    const RecordFixture fixture;
    const CommandResult recorded = fixture.record({"nice", "-n", "3", "/usr/bin/python3", "-BISc", R"(
import ctypes
attributes = (ctypes.c_int * 14)()
print(ctypes.CDLL(None).syscall(315, 0, attributes, 56, 0), attributes[4]))"});
    CHECK(recorded.out.starts_with("0 "));
    fixture.check_replay(recorded);
}

TEST_CASE("binding a low port needs the privilege that it needs natively") {
    const RecordFixture fixture;
    const Arguments command{"/usr/bin/python3", "-c", R"(
import os, socket
if os.geteuid() == 0: os.setuid(65534)
try: socket.socket().bind(("127.0.0.1", 1))
except PermissionError: print("denied")
else: print("bound"))"};
    const CommandResult recorded = fixture.record(command);
    CHECK(recorded.out == run_native(command).out);
    fixture.check_replay(recorded);
}

TEST_CASE("a thread exits although the interrupt of a preemption is pending") {
    const RecordFixture fixture;
    const CommandResult recorded = fixture.record({compile_guest("timing/preempt_exiting_threads.c")});
    CHECK(recorded.status == 0);
    CHECK(recorded.out == "joined\n");
}

TEST_CASE("a preemption is found exactly although another thread's dead stack differs") {
    const RecordFixture fixture;
    const CommandResult recorded = fixture.record({compile_guest("timing/preempt_spinning_threads.c")});
    CHECK(recorded.out == "joined\n");
    const CommandResult replayed = fixture.replay_isolated();
    CHECK(replayed.status == 0);
    CHECK(replayed.out == recorded.out);
    CHECK(!contains(replayed.err, "without comparing memory"));
}

TEST_CASE("a preemption replays although memory holds an unused value from the host") {
    const RecordFixture fixture;
    const CommandResult recorded = fixture.record({compile_guest("faults/unused_host_value.c")});
    CHECK(recorded.out.starts_with("started\ncounted to "));
    fixture.check_replay(recorded);
    CHECK(contains(fixture.replay_isolated().err, "without comparing memory"));
}

}  // namespace reprise
