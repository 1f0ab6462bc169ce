// Going back through long loops, and through what a checkpoint cannot repeat by itself.
#include "tests/debug/gdb_fixture.hpp"

namespace reprise {
namespace {

// A stop at each pass of this loop would take hours.
constexpr std::string_view hot_loop = R"(
    long counter, marker = 1;
    void add(long step) {
        counter += step;
    }
    int main(void) {
        for (long index = 0; index < 100000000; index++) {
            add(1);
            if (index == 70000000) marker = 0;
        }
        return counter / marker;
    })";

const Arguments hot_loop_commands{"continue",      "break add",      "reverse-continue", "reverse-continue",
                                  "print counter", "delete",         "watch counter",    "reverse-continue",
                                  "delete",        "watch marker",   "reverse-continue", "delete",
                                  "print counter", "reverse-step 3", "print counter",    "continue"};
const Arguments hot_loop_output{"SIGFPE",
                                "$1 = 99999998",
                                "Old value = 99999998\nNew value = 99999997",
                                "Old value = 0\nNew value = 1",
                                "$2 = 70000001",
                                "$3 = 70000000",
                                "SIGFPE"};

TEST_CASE("reverse commands find exact iterations of a long loop") {
    check_output(GdbFixture(compile_c_guest(hot_loop, {"-O0"})).debug(hot_loop_commands), hot_loop_output);
}

TEST_CASE("a process with writable shared memory goes back without checkpoints") {
    const GdbFixture fixture(compile_c_guest(R"(
        #include <sys/mman.h>
        #include <sys/wait.h>
        #include <unistd.h>
        long* shared;
        int main(void) {
            shared = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
            for (long index = 0; index < 3000000; index++) shared[1]++;
            if (fork() == 0) _exit(shared[0] = 5);
            wait(NULL);
            return 1 / (shared[0] - 5);
        })",
                                             {"-O0"}));
    check_output(fixture.debug({"continue", "watch -l shared[1]", "reverse-continue", "print shared[0]",
                                "print index"}),
                 {"SIGFPE", "Old value = 3000000\nNew value = 2999999", "$1 = 0", "$2 = 2999999"});
}

TEST_CASE("a checkpoint is not used once a file that it maps has changed") {
    const GdbFixture fixture(compile_c_guest(R"(
        #include <fcntl.h>
        #include <sys/mman.h>
        #include <unistd.h>
        char* text;
        void overwrite(int fd) { pwrite(fd, "later", 6, 0); }
        int main(void) {
            const int fd = open("data", O_RDWR | O_CREAT, 0600);
            write(fd, "old", 4);
            text = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, fd, 0);
            overwrite(fd);
            __builtin_trap();
        })",
                                             {"-O0"}));
    check_output(
        fixture.debug({"continue", "print text", "break overwrite", "reverse-continue", "print text"}),
        {"SIGILL", "\"later\"", "\"old\""}, false);
}

TEST_CASE("breakpoints and watchpoints work around generated code, in both directions") {
    const GdbFixture fixture(compile_c_guest(R"(
        #include <string.h>
        #include <sys/mman.h>
        int counter;
        void after_call(void) {}
        int main(void) {
            void* code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            memcpy(code, "\xff\x07\xc3", 3);  // incl (%rdi); ret
            for (int round = 0; round < 3; round++) {
                ((void (*)(int*))code)(&counter);
                after_call();
            }
            __builtin_trap();
        })",
                                             {"-O0"}));
    check_output(
        fixture.debug({"break after_call", "continue", "print counter", "delete", "continue", "watch counter",
                       "reverse-continue", "delete", "break after_call", "reverse-continue", "print counter",
                       "delete", "reverse-continue", "continue", "print counter"}),
        {"$1 = 1", "SIGILL", "Old value = 3\nNew value = 2", "$2 = 2", "No more reverse-execution history",
         "SIGILL", "$3 = 3"});
}

TEST_CASE("checkpoints repeat signals, mappings, spawns and the results of syscalls") {
    const GdbFixture fixture(compile_guest("debug/syscall_effects.c"));
    check_output(fixture.debug({"continue", "watch buffer[40000]", "reverse-continue", "backtrace", "delete",
                                "reverse-continue", "continue", "print checksum == expected_checksum"}),
                 {"SIGABRT", "Old value = 0 '\\000'\nNew value = 120 'x'", "memset",
                  "No more reverse-execution history", "SIGABRT", "$1 = 1"});
}

}  // namespace
}  // namespace reprise
