// Stacks of real programs, stopped by a signal.
#include "tracer/stacks/unwind.hpp"

#include <doctest/doctest.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "tests/support/command.hpp"
#include "tests/support/fixtures.hpp"

namespace reprise {
namespace {

// Runs a program up to its first signal other than SIGUSR1.
class StoppedProgram {
public:
    explicit StoppedProgram(const std::string& path, const char* argument = nullptr) : pid_(::fork()) {
        if (pid_ == 0) {
            ::ptrace(PTRACE_TRACEME, 0, 0, 0);
            ::execl(path.c_str(), path.c_str(), argument, nullptr);
            ::_exit(127);
        }
        REQUIRE(pid_ > 0);
        REQUIRE(wait_for_stop() == SIGTRAP);
        for (int signal = 0;
             ::ptrace(PTRACE_CONT, pid_, 0, signal) == 0 && (signal = wait_for_stop()) == SIGUSR1;) {
        }
        REQUIRE(::ptrace(PTRACE_GETREGS, pid_, 0, &registers_) == 0);
    }
    StoppedProgram(const StoppedProgram&) = delete;
    StoppedProgram& operator=(const StoppedProgram&) = delete;
    ~StoppedProgram() {
        ::kill(pid_, SIGKILL);
        wait_for_stop();
    }

    pid_t pid() const { return pid_; }
    user_regs_struct& registers() { return registers_; }
    Stack get_stack(size_t max_frames = 48) const {
        GuestMemory memory(pid_);
        return unwind(pid_, memory, registers_, max_frames);
    }

private:
    int wait_for_stop() const {
        int status = 0;
        ::waitpid(pid_, &status, 0);
        return WSTOPSIG(status);
    }

    pid_t pid_;
    user_regs_struct registers_{};
};

constexpr std::string_view stopping_program = R"(#include <signal.h>
#line 2 "stops.c"
static inline __attribute__((always_inline)) void inner(void) { __asm__ volatile("ud2"); }
__attribute__((noinline)) void outer(int unused) { inner(); }
void (*volatile nowhere)(void);
int main(int count, char** arguments) {
    if (count == 1) outer(0);
    else if (arguments[1][0] == 'n') nowhere();
    else { signal(SIGUSR1, outer); raise(SIGUSR1); }
    return 1;
})";

std::string format_functions(const Stack& stack) {
    std::string text;
    for (const StackFrame& frame : stack) text += frame.function + ":" + std::to_string(frame.line) + " ";
    return text;
}

TEST_CASE("functions, inlined ones too, with their lines, however the program is linked") {
    for (const char* linking : {"-pie", "-no-pie", "-static", "-static-pie"}) {
        const std::string path = compile_c_guest(stopping_program, {linking});
        const Stack stack = StoppedProgram(path).get_stack();
        INFO(std::string(linking), " ", format_functions(stack));
        REQUIRE(format_functions(stack).starts_with("inner:2 outer:3 main:6 "));
        CHECK(stack[0].file.ends_with("stops.c"));
        CHECK(stack[0].module == path);
        CHECK(stack.back().function == "_start");
    }
}

TEST_CASE("through a signal handler, and from a call of a null pointer") {
    const std::string path = compile_c_guest(stopping_program);
    const std::string handled = format_functions(StoppedProgram(path, "signal").get_stack());
    CHECK(handled.starts_with("inner:2 outer:3 "));
    CHECK(contains(handled, " main:8 "));
    CHECK(format_functions(StoppedProgram(path, "null").get_stack()).starts_with(":0 main:7 "));
}

TEST_CASE("a stripped program has modules and dynamic symbols, and lines from a debug file beside it") {
    for (const char* build_id : {"-Wl,--build-id", "-Wl,--build-id=none"}) {
        INFO(std::string(build_id));
        const std::string full = compile_c_guest(stopping_program, {"-rdynamic", build_id});
        const ScratchDirectory directory;
        REQUIRE(run_native({"strip", "-o", directory / "bare", full}).status == 0);
        const Stack stack = StoppedProgram(directory / "bare").get_stack();
        REQUIRE(format_functions(stack).starts_with("outer:0 main:0 "));
        CHECK(stack.at(2).module.ends_with("libc.so.6"));

        REQUIRE(run_native({"objcopy", "--only-keep-debug", full, directory / "bare.debug"}).status == 0);
        REQUIRE(run_native({"objcopy", "--add-gnu-debuglink", directory / "bare.debug", directory / "bare"})
                    .status == 0);
        CHECK(format_functions(StoppedProgram(directory / "bare").get_stack(2)) == "inner:2 outer:3 ");

        const std::string other_program =
            compile_c_guest(stopping_program, {"-rdynamic", "-no-pie", build_id});
        REQUIRE(
            run_native({"objcopy", "--only-keep-debug", other_program, directory / "bare.debug"}).status ==
            0);
        CHECK(format_functions(StoppedProgram(directory / "bare").get_stack(2)) == "outer:0 main:0 ");
    }
}

TEST_CASE("C++ names are demangled") {
    const std::string path = compile_c_guest(R"(void stop(int) __asm__("_ZN5space4stopEi");
        void stop(int unused) { __builtin_trap(); }
        void (*volatile call)(int) = stop;
        int main(void) { call(1); })");
    CHECK(StoppedProgram(path).get_stack().at(0).function == "space::stop(int)");
}

TEST_CASE("unwinding uses the given registers, not the task's") {
    StoppedProgram program(compile_c_guest(stopping_program));
    user_regs_struct elsewhere = program.registers();
    elsewhere.rip = elsewhere.rsp = 0;
    REQUIRE(::ptrace(PTRACE_SETREGS, program.pid(), 0, &elsewhere) == 0);
    CHECK(format_functions(program.get_stack(3)) == "inner:2 outer:3 main:6 ");
    program.registers() = elsewhere;
    CHECK(format_functions(program.get_stack()) == ":0 ");
}

}  // namespace
}  // namespace reprise
