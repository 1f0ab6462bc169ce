#include "tracer/code/instruction_effects.hpp"

#include <doctest/doctest.h>

#include "base/sha256.hpp"

namespace reprise {
namespace {

using Ranges = std::vector<MemoryRange>;

InstructionEffects decode_hex(std::string_view hex, uint64_t rcx = 3) {
    const std::string code = from_hex(hex).value_or("");
    const user_regs_struct registers{.rbp = 0x6000,
                                     .rax = 0x1'0000'1000,
                                     .rcx = rcx,
                                     .rsi = 0x2000,
                                     .rdi = 0x3000,
                                     .rip = 0x4000,
                                     .rsp = 0x5000,
                                     .fs_base = 0x70000};
    return decode_effects(std::as_bytes(std::span(code)), registers);
}

Ranges make_ranges(uint64_t start, uint64_t size) { return {{GuestAddress{start}, size}}; }

TEST_CASE("explicit operands") {
    CHECK(decode_hex("89448f08").writes == make_ranges(0x3000 + 3 * 4 + 8, 4));  // mov %eax,8(%rdi,%rcx,4)
    CHECK(decode_hex("89448f08").reads.empty());
    CHECK(decode_hex("8a0510000000").reads == make_ranges(0x4016, 1));         // mov 16(%rip),%al
    CHECK(decode_hex("64488b0425f8ffffff").reads == make_ranges(0x6fff8, 8));  // mov %fs:-8,%rax
    CHECK(decode_hex("678b00").reads == make_ranges(0x1000, 4));               // mov (%eax),%eax
    CHECK(decode_hex("0fab0f", 70).writes == make_ranges(0x3008, 4));          // bts %ecx,(%rdi)
    CHECK(decode_hex("488d07").reads.empty());                                 // lea
    CHECK(decode_hex("0f1f00").reads.empty());                                 // nopl (%rax)
}

TEST_CASE("the stack") {
    CHECK(decode_hex("50").writes == make_ranges(0x4ff8, 8));          // push
    CHECK(decode_hex("e800000000").writes == make_ranges(0x4ff8, 8));  // call
    CHECK(decode_hex("ff3424").reads == make_ranges(0x5000, 8));       // push (%rsp)
    CHECK(decode_hex("8f0424").writes == make_ranges(0x5008, 8));      // pop (%rsp)
    CHECK(decode_hex("c3").reads == make_ranges(0x5000, 8));           // ret
    CHECK(decode_hex("c9").reads == make_ranges(0x6000, 8));           // leave
}

TEST_CASE("one step of a string instruction") {
    CHECK(decode_hex("f348a5").reads == make_ranges(0x2000, 8));  // rep movsq
    CHECK(decode_hex("f348a5").writes == make_ranges(0x3000, 8));
    CHECK(decode_hex("f348a5", 0).writes.empty());
}

TEST_CASE("kinds of instruction") {
    CHECK(decode_hex("0f05").is_syscall);
    CHECK(decode_hex("f00fb10f").is_atomic);  // lock cmpxchg
    CHECK(decode_hex("f00fb10f").writes == make_ranges(0x3000, 4));
    CHECK(decode_hex("8707").is_atomic);                               // xchg %eax,(%rdi)
    CHECK_FALSE(decode_hex("87c8").is_atomic);                         // xchg %ecx,%eax
    for (const char* vector : {"0f1107", "d9e8", "c5f877", "0fae07"})  // movups, fld1, vzeroupper, fxsave
        CHECK(decode_hex(vector).touches_vector_registers);
    CHECK_FALSE(decode_hex("f390").touches_vector_registers);  // pause
    CHECK(decode_hex("c4e26d90048f").has_unknown_ranges);      // vpgatherdd
    CHECK(decode_hex("f390").length == 2);
    CHECK(decode_hex("48").length == 0);
}

}  // namespace
}  // namespace reprise
