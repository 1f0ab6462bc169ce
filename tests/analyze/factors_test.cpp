// The factors of the machine and the environment are found, explained and reproduced, and raise no false
// alarm.
#include "tests/analyze/analyze_helpers.hpp"

namespace reprise {
namespace {

AnalyzeResult check_factor(const Arguments& command, const std::string& factor,
                           const Arguments& options = {}) {
    AnalyzeResult analysis = run_analyze(command, options);
    INFO(analysis);
    REQUIRE(analysis.status == 1);
    CHECK(analysis.get_json("/factor") == factor);
    CHECK(run_native(analysis.reproduce).status == 1);
    return analysis;
}

// Computes for some tens of milliseconds, and passes if `check` holds, a C expression of the nanoseconds
// `elapsed` on its clock.
Arguments make_computing_command(const std::string& check) {
    return {compile_c_guest(R"(
        #include <time.h>
        static long read_clock(void) {
            struct timespec time;
            clock_gettime(CLOCK_MONOTONIC, &time);
            return time.tv_sec * 1000000000 + time.tv_nsec;
        }
        int main(void) {
            const long start = read_clock();
            volatile unsigned long state = 1;
            for (int i = 0; i < 30000000; i++) state = state * 31 + 7;
            const long elapsed = read_clock() - start;
            return !()" + check +
                            R"();
        })")};
}

}  // namespace

TEST_CASE("a short TCP read is found at its line") {
    CHECK(check_factor(make_fixture_command("flaky/short_tcp_read.c"), "io_chunking").lines ==
          std::vector{26});
}

TEST_CASE("io_chunking loses no data, and splits neither an atomic pipe write nor a small TCP message") {
    const std::string guest = compile_c_guest(R"(
        #include <netinet/in.h>
        #include <sys/ioctl.h>
        #include <unistd.h>
        int main(void) {
            static char bytes[8192];
            int ends[2], count;
            if (pipe(ends) || write(ends[1], bytes, 4096) != 4096 || read(ends[0], bytes, 8192) != 4096) return 1;
            if (write(ends[1], bytes, 8192) != 8192 || read(ends[0], bytes, 8192) != 8192) return 2;
            struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
            socklen_t size = sizeof address;
            int listener = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
            if (bind(listener, (void*)&address, size) || listen(listener, 1) ||
                getsockname(listener, (void*)&address, &size) || connect(client, (void*)&address, size))
                return 3;
            int server = accept(listener, 0, 0);
            if (write(client, bytes, 500) != 500 || read(server, bytes, 8192) != 500) return 4;
            if (write(client, bytes, 8192) != 8192 || recv(server, bytes, 8192, MSG_WAITALL) != 8192) return 5;
            if (write(client, bytes, 8192) != 8192 || ioctl(server, FIONREAD, &count)) return 6;
            return read(server, bytes, 8192) != count;
        })");
    const Arguments options{"--vary", "io_chunking", "--seeds", "1..12"};
    for (const Arguments& command :
         {Arguments{guest}, Arguments{"sh", "-c",
                                      "test $(seq 30000 | cat | cksum | tr -d ' ') = $(seq 30000 >$TMPDIR/a; "
                                      "cksum <$TMPDIR/a | tr -d ' ')"}}) {
        const AnalyzeResult analysis = run_analyze(command, options);
        CHECK_MESSAGE(analysis.status == 0, analysis);
    }
}

TEST_CASE("a reader may see a part of a large pipe write") {
    check_factor({compile_c_guest(R"(
        #include <unistd.h>
        int main(void) {
            static char bytes[20000];
            int ends[2];
            if (pipe(ends)) return 2;
            if (fork() == 0) return write(ends[1], bytes, sizeof bytes) < 0;
            return read(ends[0], bytes, sizeof bytes) != sizeof bytes;
        })")},
                 "io_chunking");
}

TEST_CASE("a cache keyed by mtime is blamed on the write that gets a coarse time") {
    const AnalyzeResult analysis =
        check_factor(make_fixture_command("flaky/mtime_cache.py"), "file_time_granularity");
    CHECK(contains(analysis.get_json("/critical_events/0/resource"), "/config"));
}

TEST_CASE("an ephemeral port may be handed out twice") {
    const AnalyzeResult analysis = check_factor(make_fixture_command("flaky/free_port_twice.py"), "entropy");
    CHECK(contains(analysis.get_json("/critical_events/0/call"), "bind"));
}

TEST_CASE("the CPU count is a factor unless --cpus fixes it") {
    const Arguments command{"sh", "-c", "test $(nproc) -gt 2"};
    CHECK(contains(check_factor(command, "cpu_count").get_json("/cause"), "the CPU count is "));
    const AnalyzeResult fixed = run_analyze(command, {"--cpus", "3", "--seeds", "1..7"});
    CHECK(fixed.status == 0);
    CHECK(contains(fixed.err, "Held fixed: test_order, timezone, locale, cpu_count"));
}

TEST_CASE("the clock reaches year ends, leap days and the daylight-saving changes of the guest's zone") {
    const Arguments options{"--vary", "clock"};
    check_factor({"sh", "-c", "test $(date -u +%m%d) != 1231"}, "clock", options);
    check_factor({"sh", "-c", "test $(date -u +%m%d) != 0229"}, "clock", options);
    check_factor({"sh", "-c", "export TZ=Australia/Sydney; test $(date +%m%Z) != 10AEDT"}, "clock", options);
}

TEST_CASE("the time zone and the locale vary only when asked for") {
    for (const auto& [factor, script] : {std::pair{"timezone", "test $(date +%z) = +0000"},
                                         std::pair{"locale", "test \"$LC_ALL\" != tr_TR.UTF-8"}}) {
        CHECK(run_analyze({"sh", "-c", script}, {"--seeds", "1..3"}).status == 0);
        check_factor({"sh", "-c", script}, factor, {"--vary", factor});
    }
}

TEST_CASE("a slower CPU breaks a deadline, and the command has the time that it needs") {
    const AnalyzeResult analysis = check_factor(make_computing_command("elapsed < 60000000000"), "cpu_speed",
                                                {"--vary", "cpu_speed", "--max-slowdown", "10000"});
    CHECK(std::stod(analysis.get_json("/slowdown")) > 1);
    CHECK(contains(analysis.get_json("/reproduce"), "--compute"));
}

TEST_CASE("a command that needs computation to take time passes its baseline run") {
    const AnalyzeResult analysis =
        run_analyze(make_computing_command("elapsed > 100000"), {"--seeds", "1..1"});
    CHECK_MESSAGE(analysis.status == 0, analysis);
}

TEST_CASE("a timer interrupts a computation, which then goes on") {
    const std::string guest = compile_c_guest(R"(
        #include <signal.h>
        #include <stdio.h>
        #include <time.h>
        #include <unistd.h>
        static time_t handled;
        static void handle(int number) { handled = time(0); }
        int main(void) {
            signal(SIGALRM, handle);
            const time_t start = time(0);
            alarm(1);
            for (int i = 0; i < 200; i++) getppid();
            printf("%ld %ld\n", handled - start, time(0) - start);
        })");
    CHECK(run_reprise({"run", fixed_epoch_flag, "--compute", "5000001:150=3000000", "--", guest}).out ==
          "1 3\n");
}

TEST_CASE("--target-output finds the factor and the call that make an artifact differ") {
    const ScratchDirectory directory;
    const CommandSetup setup{.cwd = directory.path()};
    const Arguments options{"--target-output", "out", "--seeds", "1..6"};
    const AnalyzeResult dated =
        run_analyze({"sh", "-c", "mkdir out; echo a > out/fixed; date +%F > out/stamp"}, options, setup);
    INFO(dated);
    CHECK(dated.status == 1);
    CHECK(dated.get_json("/factor") == "clock");
    CHECK(dated.get_json("/critical_events/0/command/0") == "date");
    CHECK(dated.get_json("/different_paths/0").ends_with("/out/stamp"));
    CHECK(dated.get_json("/different_paths/1") == "missing");
    CHECK(!directory.exists("out"));
    CHECK(run_analyze({"sh", "-c", "date; echo a > out"}, options, setup).status == 0);

    directory.write("out", "from an earlier build");
    const AnalyzeResult stale = run_analyze({"true"}, options, setup);
    CHECK(stale.status == 125);
    CHECK(contains(stale.err, "does not write"));
}

}  // namespace reprise
