// A command's standard streams, and the bounds on its output and memory.
#include <atomic>

#include "tests/sandbox/session_helpers.hpp"
#include "tests/support/fixtures.hpp"

using namespace reprise;

TEST_CASE("stdin is delivered, and stdout and stderr stay separate") {
    ProcessSession session(make_shell_options("cat; echo complaint >&2; exit 3"));
    session.write("line\n");
    CHECK(read_line(session) == "line\n");
    CHECK(session.alive());
    CHECK(session.input_fd() >= 0);
    session.close_write();
    CHECK(session.input_fd() == -1);
    CHECK(read_to_end(session).err == "complaint\n");
    CHECK(session.wait(hang_timeout) == W_EXITCODE(3, 0));
    CHECK(!session.alive());
    CHECK(session.read().eof);
}

TEST_CASE("a write with no reader is an error, not a SIGPIPE") {
    ProcessSession session(make_shell_options("exec <&-; echo closed; exec sleep 1000"));
    read_line(session);
    CHECK(contains(get_error_message([&] { session.write("x"); }), "exited or closed its input"));
    session.close_write();
    CHECK(contains(get_error_message([&] { session.write("x"); }), "has been closed"));
}

TEST_CASE("a write that is never read times out") {
    ProcessSession session({.command = {"sleep", "1000"}});
    const std::string input(1 << 20, 'x');
    CHECK(contains(get_error_message([&] { session.write(input, std::chrono::milliseconds(1)); }),
                   "timed out"));
}

TEST_CASE("one thread writes more than the pipes hold while another reads") {
    ProcessSession session({.command = {"cat"}, .output_bytes = std::nullopt});
    std::string input;
    for (int line = 0; line < 500'000; ++line) input += std::to_string(line);
    const std::jthread writer([&] {
        session.write(input);
        session.close_write();
    });
    CHECK((read_to_end(session).out == input));
}

TEST_CASE("read returns nothing on timeout or interruption") {
    ProcessSession session({.command = {"cat"}});
    const auto is_nothing = [](const SessionOutput& got) {
        return got.out.empty() && got.err.empty() && !got.eof;
    };
    CHECK(is_nothing(session.read(std::chrono::milliseconds(1))));
    session.interrupt();
    CHECK(is_nothing(session.read()));
    const std::jthread other([&] { session.interrupt(); });
    CHECK(is_nothing(session.read(std::chrono::nanoseconds::max())));
    session.write("still here\n");
    CHECK(read_line(session) == "still here\n");
}

TEST_CASE("wait keeps the output of a command that fills both pipes") {
    ProcessSession session(make_shell_options("head -c 400000 /dev/zero; head -c 400000 /dev/zero >&2"));
    CHECK(session.wait(hang_timeout) == 0);
    const SessionOutput output = read_to_end(session);
    CHECK(output.out.size() == 400'000);
    CHECK(output.err.size() == 400'000);
}

TEST_CASE("the output bound is on both streams, inclusive, and keeps what came before it") {
    SessionOptions options = make_shell_options("printf 12345; printf 67890 >&2");
    for (const uint64_t bound : {0U, 5U, 9U, 10U}) {
        CAPTURE(bound);
        options.output_bytes = bound;
        ProcessSession session(options);
        session.wait(hang_timeout);
        CHECK(session.fault() == (bound < 10 ? SessionFault::output_bound : SessionFault::none));
        const SessionOutput output = read_to_end(session);
        CHECK(output.out + output.err == std::string("1234567890").substr(0, bound));
    }
}

TEST_CASE("endless output is ended at a million bytes by default") {
    ProcessSession session({.command = {"yes"}});
    CHECK(read_to_end(session).out.size() == 1'000'000);
    CHECK(session.wait(hang_timeout) == SIGKILL);
    CHECK(contains(session.fault_message(), "output limit of 1000000 bytes"));
}

TEST_CASE("the memory bound is on the whole tree, after its leader and its first threads have gone") {
    const std::string hog = compile_c_guest(R"(
        #include <pthread.h>
        #include <stdlib.h>
        #include <string.h>
        #include <unistd.h>
        char *volatile block;
        void *hold(void *first) {
            pthread_join((pthread_t)first, 0);
            memset(block = malloc(20 << 20), 1, 20 << 20);
            for (;;) pause();
        }
        int main(void) {
            for (int i = 0; i < 3; i++) {
                if (fork()) continue;
                pthread_t thread;
                setsid();
                pthread_create(&thread, 0, hold, (void *)pthread_self());
                pthread_exit(0);
            }
        })");
    ProcessSession session({.command = {hog}, .memory_bytes = 50 * mebibyte});
    read_to_end(session);
    CHECK(session.fault() == SessionFault::memory_bound);
}

TEST_CASE("three failed memory samples in a row end the run, and fewer do not") {
    std::atomic<int> samples = 0;
    const auto reader = [&](pid_t) -> std::optional<uint64_t> {
        const int sample = ++samples;
        if (sample == 3) return 100;
        if (sample == 6) fail("no /proc");
        return std::nullopt;
    };
    ProcessSession session({.command = {"cat"}, .memory_bytes = 100, .memory_reader = reader});
    read_to_end(session);
    CHECK(samples == 6);
    CHECK(session.fault() == SessionFault::supervision);
    CHECK(contains(get_error_message([&] { session.alive(); }), "3 times in a row: no /proc"));
}
