// The debugger on Rust and Go programs.
#include "tests/debug/gdb_fixture.hpp"

namespace reprise {
namespace {

// The compiler runs with the caller's environment, which may select its toolchain.
std::string compile_program(const ScratchDirectory& directory, Arguments command, const std::string& name) {
    const std::string program = directory / "program";
    command = Arguments{"env", "HOME=" + std::string(std::getenv("HOME"))} + command +
              Arguments{"-o", program, get_fixture_path(name)};
    const CommandResult result = run_native(command, {.environment = {"GOCACHE=" + directory / "cache"}});
    REQUIRE_MESSAGE(result.status == 0, result);
    return program;
}

TEST_CASE("a Rust program runs in both directions, from its abort to the corrupting write and to its start") {
    const ScratchDirectory directory;
    const GdbFixture fixture(
        compile_program(directory, {"rustc", "--edition=2021", "-g"}, "debug/corruption.rs"));
    check_output(fixture.debug({"break corruption::square", "continue", "finish", "delete", "continue",
                                "set language rust", "watch -l corruption::DIVISOR", "reverse-continue",
                                "info threads", "delete", "break corruption::square", "reverse-continue",
                                "delete", "reverse-finish", "reverse-step", "reverse-continue", "continue"}),
                 {"square (number=3)", "= 9", "SIGABRT", "Old value = 0\nNew value = 7",
                  "the corrupting write", "Thread 5000003.5000004", "square (number=9)",
                  "let second = square(first);", "No more reverse-execution history", "SIGABRT"});
}

TEST_CASE("a Go program runs in both directions, from its fault to the corrupting write and to its start") {
    const ScratchDirectory directory;
    const GdbFixture fixture(
        compile_program(directory, {"go", "build", "-gcflags=-N -l"}, "debug/corruption.go"));
    check_output(
        fixture.debug({"handle SIGURG nostop noprint", "break main.square", "continue", "next 2",
                       "print result", "delete", "continue", "set language c",
                       "watch -l *(long*)&'main.pointer'", "reverse-continue", "delete", "break main.square",
                       "reverse-continue", "delete", "reverse-finish", "reverse-continue", "continue"},
                      {"--process", "program"}),
        {"number=3", "= 9", "SIGSEGV", "Old value = 0\n", "the corrupting write", "number=9",
         "second := square(first)", "No more reverse-execution history", "SIGSEGV"});
}

}  // namespace
}  // namespace reprise
