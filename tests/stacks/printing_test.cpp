// Script frames in deadlock reports, crash reports and --stacktrace-event.
#include <doctest/doctest.h>

#include <filesystem>
#include <regex>

#include "tests/stacks/script_fixture.hpp"
#include "tests/support/fixtures.hpp"

namespace reprise {

TEST_CASE("Python: a deadlock shows each thread's own line") {
    const CommandResult result = run_reprise({"run", "--", "python3", "-S", "-c", R"(import threading
lock = threading.Lock()
def acquire():
    lock.acquire()
lock.acquire()
thread = threading.Thread(target=acquire)
thread.start()
thread.join())"});
    INFO(result);
    CHECK(contains(result.err, "at acquire (<string>:4)\n"));
    CHECK(contains(result.err, "at <module> (<string>:8), inside Thread."));
}

TEST_CASE(
    "Python: a replayed crash has the frames of an extension between the script's, and folds the rest") {
    const ScratchDirectory directory;
    const std::string library =
        compile_c_guest("#line 7 \"extension.c\"\nint call(int (*callback)(void)) { return callback() + 1; }",
                        {"-shared", "-fPIC"});
    directory.write("crash.py", R"(import ctypes, os, sys
def crash():
    os.abort()
ctypes.CDLL(sys.argv[1]).call(ctypes.CFUNCTYPE(ctypes.c_int)(crash)))");
    const CommandSetup setup{.cwd = directory.path()};
    run_reprise({"record", "-o", "recording.tar.zst", "--", "python3", "-S", "-B", "crash.py", library},
                setup);
    std::filesystem::remove(directory / "crash.py");
    const CommandResult replay = run_reprise({"replay", "recording.tar.zst"}, setup);
    INFO(replay);
    CHECK(std::regex_search(
        replay.err, std::regex(R"(#0-\d+ \[library frames\]\s+#\d+ crash \(\S*crash.py:3\)[^]*)"
                               R"(#\d+ call \(\S*extension.c:7\)[^]*#\d+ <module> \(\S*crash.py:4\))")));
    CHECK_FALSE(contains(replay.err, "_PyEval_EvalFrameDefault"));
}

TEST_CASE("reading script frames does not change the run") {
    const ScratchDirectory directory, logs;
    directory.write("input", "text");
    const auto run_logged = [&](const std::string& log, const Arguments& options) {
        return run_reprise(Arguments{"run", fixed_epoch_flag, "--log-file", logs / log} + options +
                               Arguments{"--"} + make_script_command("reader.js") + Arguments{"1000"},
                           {.cwd = directory.path(), .environment = {"HOME=/nonexistent"}});
    };
    run_logged("plain", {});
    const CommandResult traced = run_logged("traced", {"-s", "100", "-s", "300", "-s", "2500"});
    CHECK_MESSAGE(contains(traced.err, "reader.js:8)"), traced);
    const CommandResult comparison = run_reprise({"log-diff", logs / "plain", logs / "traced"});
    CHECK_MESSAGE(comparison.status == 0, comparison);
}

TEST_CASE("a runtime's cyclic or random data leaves the native frames") {
    const std::string guest = compile_c_guest(R"(
        #include <stdlib.h>
        #include <pthread.h>
        unsigned long Py_Version;
        char* _PyRuntime[4096];
        int main(int count, char** arguments) {
            Py_Version = 0x030000f0 | atoi(arguments[1]) << 16;
            for (int i = 0; i < 4096; i++) {
                char* choices[] = {(char*)_PyRuntime, __builtin_thread_pointer(), (char*)(rand() % 32 * 8L), (char*)-1};
                _PyRuntime[i] = count == 2 ? choices[0] : rand() % 2 ? choices[rand() % 4] : (char*)&_PyRuntime[rand() % 4000];
            }
            static pthread_mutex_t mutex;
            pthread_mutex_lock(&mutex);
            pthread_mutex_lock(&mutex);
        })",
                                              {"-rdynamic"});
    for (const Arguments& arguments : {Arguments{"11"}, {"12", "random"}, {"14", "random"}, {"99"}}) {
        const CommandResult result = run_reprise(Arguments{"run", "--", guest} + arguments);
        CHECK_MESSAGE(contains(result.err, "at main ("), result);
    }
}

}  // namespace reprise
