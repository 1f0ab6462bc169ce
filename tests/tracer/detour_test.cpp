// Patched code is run, and must do what it did before.
#include <doctest/doctest.h>
#include <unistd.h>

#include "tests/support/fixtures.hpp"
#include "tests/support/scratch_directory.hpp"
#include "tests/tracer/loaded_code.hpp"

namespace reprise {
namespace {

// The site of each function NAME is NAME_site. System call 39 is getpid.
const std::string& build_detour_library() {
    static const std::string path = [] {
        const std::string_view assembly = R"(
            .macro function name; .p2align 4, 0xcc; .type \name, @function; \name:; .endm
            .macro end name; .size \name, . - \name; .endm
            .data; number: .long 39; .text

            function plain; mov $39, %eax; plain_site: syscall; ret; end plain

            function like_read; cmpl $39, number(%rip); jne 1f; test %edi, %edi; jz 1f; push $39; pop %rax
            like_read_site: syscall; ret; 1: mov $-7, %rax; ret; end like_read

            function shorts; push $39; shorts_second: pop %rax; mov %rdi, %rsi; shorts_site: syscall; ret; end shorts

            function bypassed; test %edi, %edi; jz 1f; mov $1000, %edx; 1: push $39; pop %rax; mov %rdi, %rsi
            bypassed_site: syscall; ret; end bypassed

            function entered; push $39; pop %rax; test %edi, %edi; jz 1f; xor %esi, %esi; 1: mov %rdi, %rsi
            entered_site: syscall; ret; end entered

            function far_entered; push $39; pop %rax; far_inside: mov %rdi, %rsi; far_entered_site: syscall; ret
            end far_entered
            function far_jumper; mov $39, %eax; {disp32} jmp far_inside; end far_jumper

            function loops; mov $39, %edx; 1: mov %edx, %eax; loops_site: syscall
            2: mov %edx, %eax; loops_again_site: syscall; dec %edi; jg 1b; jz 3f; jmp 2b
            3: ret; end loops; .nops 8; .p2align 3

            function pair; mov $39, %eax; pair_site: syscall; mov $39, %eax; pair_again_site: syscall; ret; end pair

            function flags; mov $7, %r8d; movq $30, -128(%rsp); stc; mov $0, %eax; flags_site: rdtsc
            adc %r8, %rax; add -128(%rsp), %rax; ret; end flags

            function ticks; mov $0, %eax; ticks_site: rdtscp; ret; end ticks
            function identify; mov $0, %eax; identify_site: cpuid; ret; end identify
            function restorer; mov $15, %rax; restorer_site: syscall; end restorer
        )";
        const ScratchDirectory directory;
        return compile_c_guest("", {directory.write("shapes.s", assembly), "-shared", "-nostdlib"});
    }();
    return path;
}

struct DetourFixture : LoadedCode {
    explicit DetourFixture(bool detours = true, size_t pool_size = 1 << 20)
        : LoadedCode(build_detour_library(), detours, pool_size) {
        REQUIRE(map());
    }
    void trap_site(const std::string& name) { trap(find_symbol(name + "_site")); }
};

TEST_CASE("a system call that has trapped goes to the stub, and its instruction stays") {
    DetourFixture code;
    for (const std::string name : {"plain", "like_read", "shorts", "bypassed"}) {
        CAPTURE(name);
        CHECK(code.count_stub_calls(name, 1) == 0);
        code.trap_site(name);
        CHECK(code.count_stub_calls(name, 1) == 1);
        CHECK(code.call(name, 1) == ::getpid());
        CHECK(code.memory().read_bytes(code.find_symbol(name + "_site"), 2) == "\x0f\x05");
    }
    CHECK(code.call("like_read", 0) == -7);
    CHECK(code.count_stub_calls("bypassed", 0) == 1);
}

TEST_CASE("a jump target is never overwritten") {
    DetourFixture code;
    code.trap_site("entered");
    code.trap_site("far_entered");
    CHECK(code.call("entered", 0) == ::getpid());
    CHECK(code.call("entered", 1) == ::getpid());
    CHECK(code.call("far_jumper") == ::getpid());
}

TEST_CASE("a detour waits until no thread is inside the bytes that it overwrites") {
    DetourFixture code;
    code.trap(code.find_symbol("shorts_site"), {code.find_symbol("shorts_second")});
    CHECK(code.count_stub_calls("shorts") == 0);
    code.trap(code.find_symbol("shorts_site"), {code.find_symbol("shorts"), code.find_symbol("shorts_site")});
    CHECK(code.count_stub_calls("shorts") == 1);
}

TEST_CASE("adjacent sites get separate detours, and do not share padding") {
    DetourFixture code;
    code.trap_site("pair_again");
    code.trap_site("pair");
    CHECK(code.count_stub_calls("pair") == 2);
    code.trap_site("loops");
    CHECK(code.count_stub_calls("loops", 3) == 3);
    code.trap_site("loops_again");
    CHECK(code.count_stub_calls("loops", 3) == 3);
    CHECK(code.call("loops", 3) == ::getpid());
}

TEST_CASE("the other entries are reached with flags, registers and the red zone intact") {
    DetourFixture code;
    CHECK(code.call("identify") == 1);
    code.trap_site("flags");
    CHECK(code.call("flags") == 2 + 7 + 1 + 30);
    code.trap_site("ticks");
    CHECK(code.call("ticks") == 3);
}

TEST_CASE("the next mapping has its detours at once, through the same trampolines") {
    DetourFixture code;
    code.trap_site("like_read");
    const std::string patched = code.read_code();
    REQUIRE(code.map());
    CHECK(code.read_code() == patched);
    CHECK(code.count_stub_calls("like_read", 1) == 1);
}

TEST_CASE("a trampoline address maps to the original instruction") {
    DetourFixture code;  // the pool starts with the trampoline of `identify`
    CHECK(code.patcher().find_original_address(code.pool()) == code.find_symbol("identify"));
    CHECK(code.patcher().find_original_address(code.pool() + 5) == code.find_symbol("identify_site"));
    CHECK_FALSE(code.patcher().find_original_address(code.pool() + page_size));
    CHECK_FALSE(code.patcher().find_original_address(code.find_symbol("identify")));
}

TEST_CASE("code is not patched where a detour would be unsafe") {
    DetourFixture code;
    REQUIRE(code.memory().overwrite(code.find_symbol("plain") + 1, std::as_bytes(std::span("\x6e", 1))));
    const std::string before = code.read_code();
    code.trap_site("plain");
    code.trap_site("restorer");
    code.trap(code.find_symbol("pair") + 1);
    code.trap(code.pool());
    CHECK(code.read_code() == before);
    REQUIRE(code.map());
    CHECK(code.count_stub_calls("plain") == 0);
}

TEST_CASE("code that the loader relocates gets no detours") {
    LoadedCode code(compile_c_guest(R"(void moved(void) { __asm__("movabs $moved, %rax; site: cpuid"); })",
                                    {"-shared", "-nostdlib", "-Wl,-z,notext"}));
    REQUIRE(code.map());
    CHECK(code.memory().read_bytes(code.find_symbol("site") - 10, 2) == "\x48\xb8");
    CHECK(code.find_replaced_instruction(code.find_symbol("site")));
}

TEST_CASE("with detours disabled or a full pool, only traps are set") {
    for (const bool detours : {false, true}) {
        DetourFixture code(detours, detours ? 16 : 1 << 20);
        code.trap_site("plain");
        CHECK(code.count_stub_calls("plain") == 0);
        CHECK(code.memory().read_bytes(code.find_symbol("identify"), 7) ==
              std::string("\xb8\0\0\0\0\x0f\x0b", 7));
    }
}

}  // namespace
}  // namespace reprise
