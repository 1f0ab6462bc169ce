// The debugger's commands, on C and C++ programs.
#include "tests/debug/gdb_fixture.hpp"

namespace reprise {
namespace {

TEST_CASE("gdb stops at breakpoints, steps, watches, and sees threads, signals and the crash") {
    const GdbFixture fixture;
    check_output(fixture.debug({"break square", "continue", "backtrace", "finish", "continue", "delete",
                                "finish", "next", "next", "next", "print second", "watch message[0]",
                                "watch -l table.limit", "continue", "continue", "continue", "info threads",
                                "print $ymm0.v8_int32", "continue"}),
                 {"square (number=3)", "in main ()", "Value returned is $1 = 9", "square (number=9)", "= 81",
                  "SIGUSR1", "Old value = 7\nNew value = 0", "fill_names (count=9)", "New value = 109 'm'",
                  "SIGFPE", "Thread 5000003.5000004", "spin (", "= {", "No more reverse-execution history"});
}

TEST_CASE("reverse-continue from the crash stops at the corrupting write in another thread") {
    const GdbFixture fixture;
    check_output(fixture.debug({"continue", "watch -l table.limit", "reverse-continue", "print index",
                                "print table.limit", "reverse-finish", "delete", "continue"}),
                 {"SIGFPE", "Old value = 0\nNew value = 7", "the corrupting write", "$1 = 8", "$2 = 7",
                  "fill_names(9);", "SIGFPE"});
}

TEST_CASE("reverse stepping retraces lines, calls and syscalls, and output is not repeated") {
    const GdbFixture fixture;
    const CommandResult result = fixture.debug(
        {"break on_signal", "continue", "delete", "break square", "reverse-continue", "reverse-continue",
         "delete", "finish", "next", "next", "next", "reverse-next", "reverse-step", "reverse-step",
         "print result", "reverse-finish", "reverse-continue", "continue"});
    check_output(result, {"on_signal (number=10)", "square (number=9)", "square (number=3)",
                          "printf(\"squares", "clock_gettime(", "return result;", "= 81",
                          "int second = square(first);", "No more reverse-execution history", "SIGFPE"});
    CHECK(result.out.find("squares 9 81\n") == result.out.rfind("squares 9 81\n"));
}

TEST_CASE("libraries come from the recording, and a C++ exception is traced back to its cause") {
    const GdbFixture fixture(compile_guest("debug/exception.cpp"), {"--timing", "virtual"});
    check_output(
        fixture.debug({"continue", "info sharedlibrary", "backtrace", "frame function main", "watch -l index",
                       "reverse-continue"}),
        {"SIGABRT", "libstdc++.so", "__cxa_throw", "Old value = 8\nNew value = 2", "the corrupting write"});
}

TEST_CASE("a write to the guest is refused, and the replay goes on") {
    const GdbFixture fixture;
    const CommandResult result =
        fixture.debug({"break main", "continue", "set var table.limit = 1", "set var $rax = 1",
                       "print square(2)", "print table.limit", "continue"});
    check_output(result, {"$1 = 7", "SIGFPE"});
    CHECK(contains(result.err, "a replay is read-only"));
}

TEST_CASE("a printed stack comes with the command that opens its event") {
    const GdbFixture fixture;
    const CommandResult result = fixture.replay_isolated({"--stacktrace-event", "40"});
    CHECK(contains(result.err, "reprise replay --gdb --goto 40 " + fixture.recording_path));
}

TEST_CASE("--goto starts at the event that monitor when prints, and --process chooses the process") {
    const GdbFixture fixture;
    const CommandResult first = fixture.debug({"break main", "continue", "monitor when"});
    const size_t start = first.err.find("Event ");
    REQUIRE_MESSAGE(start != std::string::npos, first);
    const std::string event = std::to_string(std::stoul(first.err.substr(start + 6)));
    const CommandResult second = fixture.debug({"monitor when", "break main", "continue"}, {"--goto", event});
    check_output(second, {"Breakpoint 1, main"});
    CHECK(contains(second.err, "Event " + event + "\n"));

    CHECK(contains(fixture.debug({"continue"}, {"--process", "echo"}).err,
                   "process 5000002 exits with status 0"));
    CHECK(contains(fixture.debug({"continue"}, {"--process", "5000001"}).err,
                   "process 5000001 exits with status 3"));
    CHECK(contains(fixture.debug({}, {"--process", "missing"}).err, "5000003 ./program"));
    CHECK(contains(fixture.debug({}, {"--goto", "99999999"}).err, "there is no event 99999999"));
}

TEST_CASE("watchpoints count the same writes in both directions across preemptions") {
    const GdbFixture fixture(compile_c_guest(R"(
        #include <pthread.h>
        #include <stdlib.h>
        volatile long spin_count, turn;
        static void* take_turns(void* parity) {
            for (int round = 0; round < 3; round++) {
                while (turn % 2 != (long)parity) spin_count++;
                turn++;
            }
            return NULL;
        }
        int main(void) {
            pthread_t thread;
            pthread_create(&thread, NULL, take_turns, (void*)1);
            take_turns(NULL);
            pthread_join(thread, NULL);
            abort();
        })"));
    check_output(fixture.debug({"break main", "continue", "delete", "watch turn", "ignore 2 6", "continue",
                                "reverse-continue", "reverse-continue", "reverse-continue", "continue"}),
                 {"SIGABRT", "Old value = 6\nNew value = 5", "Old value = 5\nNew value = 4",
                  "Old value = 4\nNew value = 3", "Old value = 3\nNew value = 4"});
}

TEST_CASE("AVX registers have their values in both directions, in each thread" *
          doctest::skip(!__builtin_cpu_supports("avx"))) {
    const GdbFixture fixture(compile_c_guest(R"(
        #include <pthread.h>
        const int first[8] = {1, 2, 3, 4, 5, 6, 7, 8}, second[8] = {9, 9, 9, 9, 8, 8, 8, 8};
        static void* crash(void* unused) {
            asm volatile("vmovdqu %0, %%ymm9; vmovdqu %1, %%ymm9; ud2" : : "m"(first), "m"(second));
            return unused;
        }
        int main(void) {
            pthread_t thread;
            asm volatile("vmovdqu %0, %%ymm8" : : "m"(first));
            pthread_create(&thread, NULL, crash, NULL);
            pthread_join(thread, NULL);
        })",
                                             {"-Wl,-z,now"}));
    check_output(fixture.debug({"continue", "print $ymm9.v8_int32", "reverse-stepi 2", "print $ymm9.v8_int32",
                                "thread 1", "print $xmm8.v4_int32"}),
                 {"SIGILL", "= {9, 9, 9, 9, 8, 8, 8, 8}", "= {1, 2, 3, 4, 5, 6, 7, 8}", "= {1, 2, 3, 4}"});
}

TEST_CASE("a recording of format version 1 runs in both directions") {
    const CommandResult result =
        run_reprise(Arguments{"replay", get_fixture_path("samples/recording-1.tar.zst"), "--gdb", "--"} +
                        make_gdb_arguments({"continue", "reverse-stepi", "x/i $pc", "print $rdi",
                                            "watch -l *(char*)($rsp - 128)", "reverse-continue", "x/i $pc",
                                            "print $rax"}),
                    {.lockdown = true});
    check_output(result, {"No more reverse-execution history", "syscall", "$1 = 3", "New value = 0",
                          "syscall", "$2 = 0"});
}

TEST_CASE("--gdbserver serves a gdb that connects to loopback") {
    const GdbFixture fixture;
    RunningCommand server(make_reprise_command({"replay", "--gdbserver", "0", fixture.recording_path}));
    server.wait_for_stderr("target remote 127.0.0.1:");
    const std::string messages = server.wait_for_stderr("");
    const size_t start = messages.find("target remote");
    const std::string connect = messages.substr(start, messages.find('\n', start) - start);
    check_output(
        run_native(Arguments{"gdb", "-l", "600"} + make_gdb_arguments({connect, "continue", "print second"})),
        {"SIGFPE", "$1 = 81"});
    CHECK(server.finish().status == 0);
}

}  // namespace
}  // namespace reprise
