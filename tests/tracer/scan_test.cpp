// Which bytes of a file are taken for instructions.
#include <doctest/doctest.h>
#include <fcntl.h>

#include <algorithm>
#include <random>
#include <set>
#include <sstream>

#include "base/files.hpp"
#include "tests/support/command.hpp"
#include "tests/support/fixtures.hpp"
#include "tests/tracer/loaded_code.hpp"
#include "tracer/code/go_table.hpp"
#include "tracer/code/site_finder.hpp"

namespace reprise {
namespace {

using Addresses = std::set<uint64_t>;

// Labels that start with "real" are instructions. All other cpuids here are data.
constexpr std::string_view code_and_data = R"(
    .macro function name; .type \name, @function; \name: .cfi_startproc; .endm
    .macro end name; .cfi_endproc; .size \name, . - \name; .endm
    .globl _start; _start: lea undeclared_main(%rip), %rdi; call kinds; hlt; cpuid
    undeclared_main: real_in_main: cpuid; ret; cpuid

    function kinds; real_cpuid: cpuid; real_rdrand: rdrand %r10; real_rdseed: rdseed %cx; real_rdpid: rdpid %rsi
    mov $0xa20f, %eax; call helper; jmp 1f; cpuid; 1: jz cold_second; ret; cpuid; end kinds
    cpuid; ret
    helper: call deeper; ret; cpuid
    deeper: real_in_helper: cpuid; ret

    function switches; lea 2f(%rip), %rax; jmp *%rdi; real_in_case: cpuid; ret; end switches
    function has_table; lea 2f(%rip), %rax; jmp *%rdi; 2: cpuid; ret; end has_table
    .skip 200, 0xcc
    function cold; ud2; cold_second: real_in_cold: cpuid; ret; end cold
)";

std::string assemble_code_and_data() {
    const ScratchDirectory directory;
    return compile_c_guest("", {directory.write("mixed.s", code_and_data), "-nostdlib", "-static-pie"});
}

SiteFinder make_site_finder(const std::string& path) {
    return {open_file(path, O_RDONLY), get_file_key(path).size};
}
ElfFile open_elf(const std::string& path) { return {open_file(path, O_RDONLY), get_file_key(path).size}; }

Addresses find_trap_addresses(const std::string& path) {
    const ElfFile elf = open_elf(path);
    Addresses found;
    for (const Site& site : make_site_finder(path).find_trap_sites())
        found.insert(elf.to_address(site.offset).value_or(0));
    return found;
}

Addresses find_with_objdump(const std::string& path, const std::string& mnemonics) {
    const std::string script = R"(objdump -d --no-show-raw-insn "$0" | grep -E ":\s+($1)\b" | cut -d: -f1)";
    std::istringstream lines(run_native({"sh", "-c", script, path, mnemonics}).out);
    Addresses found;
    for (uint64_t address = 0; lines >> std::hex >> address;) found.insert(address);
    return found;
}

TEST_CASE("instructions are distinguished from data, with and without symbols") {
    const std::string program = assemble_code_and_data();
    Addresses real;
    for (const auto& [name, address] : read_symbols(program))
        if (name.starts_with("real")) real.insert(address);
    REQUIRE(real.size() == 8);
    CHECK(find_trap_addresses(program) == real);

    const ScratchDirectory directory;
    REQUIRE(run_native({"strip", "-o", directory / "stripped", program}).status == 0);
    CHECK(find_trap_addresses(directory / "stripped") == real);

    std::string bytes = directory.read("stripped");
    bytes.replace(offsetof(Elf64_Ehdr, e_shnum), 2, 2, '\0');
    CHECK(find_trap_addresses(directory.write("no_sections", bytes)) == real);
}

TEST_CASE("constants in the code's segment are not searched") {
    const std::string program = compile_c_guest(
        R"(const char table[] = "\x0f\xa2"; void _start(void) { __asm__("real: cpuid" :: "a"(table) : "rbx"); })",
        {"-nostdlib", "-static", "-Wl,-z,noseparate-code"});
    const auto symbols = read_symbols(program);
    const ElfFile elf = open_elf(program);
    REQUIRE(elf.to_offset(symbols.at("table")));
    CHECK_FALSE(elf.find_code_range(symbols.at("table")));
    CHECK(find_trap_addresses(program) == Addresses{symbols.at("real")});
}

TEST_CASE("the replaced instruction is found while its trap is intact") {
    LoadedCode code(assemble_code_and_data());
    REQUIRE(code.map());
    const auto replaced = [&](const std::string& name) {
        const ReplacedInstruction found =
            code.find_replaced_instruction(code.find_symbol(name)).value_or(ReplacedInstruction{});
        return std::tuple<SiteKind, int, int, int>(found.kind, found.length, found.destination, found.width);
    };
    CHECK(replaced("real_cpuid") == std::tuple(SiteKind::cpuid, 2, 0, 0));
    CHECK(replaced("real_rdrand") == std::tuple(SiteKind::rdrand, 4, 10, 8));
    CHECK(replaced("real_rdseed") == std::tuple(SiteKind::rdseed, 4, 1, 2));
    CHECK(replaced("real_rdpid") == std::tuple(SiteKind::rdpid, 4, 6, 8));
    CHECK_FALSE(code.find_replaced_instruction(code.find_symbol("cold")));
    REQUIRE(
        code.memory().overwrite(code.find_symbol("real_rdrand") + 2, std::as_bytes(std::span("\x90", 1))));
    CHECK_FALSE(code.find_replaced_instruction(code.find_symbol("real_rdrand")));
}

TEST_CASE("compiled code has the sites that objdump sees") {
    for (const std::string& path :
         {find_system_library("ld-linux-x86-64.so.2"), find_system_library("libstdc++.so.6"),
          compile_guest("cases/stable/hidden_entropy.c", {"-static", "-s"})}) {
        CAPTURE(path);
        const Addresses expected = find_with_objdump(path, "cpuid|rdrand|rdseed|rdpid");
        CHECK_FALSE(expected.empty());
        CHECK(find_trap_addresses(path) == expected);
    }
}

TEST_CASE("libcrypto's tables are not classified as code") {
    const std::string path = find_system_library("libcrypto.so");
    const Addresses traps = find_trap_addresses(path);
    // Its real ones stand together in x86_64cpuid.s, far from the tables.
    REQUIRE(traps.size() >= 10);
    CHECK(*traps.rbegin() - *traps.begin() < page_size);
}

TEST_CASE("nearly all of libc's system calls can be detoured") {
    const std::string path = find_system_library("libc.so.6");
    const ElfFile elf = open_elf(path);
    SiteFinder finder = make_site_finder(path);
    std::vector<Site> sites;
    for (const uint64_t address : find_with_objdump(path, "syscall"))
        sites.push_back(finder.find_site(elf.to_offset(address).value_or(0), sites));
    const auto detoured =
        std::ranges::count_if(sites, [](const Site& site) { return site.detour.size != 0; });
    CHECK(detoured * 100 > std::ssize(sites) * 97);
}

TEST_CASE("sites found in a corrupted file match its bytes") {
    const std::string whole = read_file(assemble_code_and_data());
    const ScratchDirectory directory;
    std::minstd_rand random(1);
    size_t found = 0;
    for (int round = 0; round < 2000; ++round) {
        std::string bytes = whole;
        for (int damage = 0; damage < 40; ++damage) {
            const size_t at = random() % (damage % 8 == 0 ? 1024 : bytes.size());
            bytes[at] = static_cast<char>(damage % 2 == 0 ? 0xff : random());
        }
        if (round % 4 == 0) bytes.resize(random() % bytes.size());
        // The size is that of the whole, as if the file were cut while it is read.
        SiteFinder finder(open_file(directory.write("damaged", bytes), O_RDONLY), whole.size());
        for (const Site& site : finder.find_trap_sites()) {
            const auto* instruction = reinterpret_cast<const char*>(&site.bytes[site.detour.size]);
            REQUIRE(bytes.compare(site.offset, site.instruction.length, instruction,
                                  site.instruction.length) == 0);
            ++found;
        }
    }
    CHECK(found > 0);
}

TEST_CASE("Go's table gives functions and their names") {
    const ScratchDirectory directory;
    const std::string source = directory.write("go.s", R"(
        .globl _start; _start: hlt; first: ret; cpuid; second: real: cpuid; ret; last:
        .section .gopclntab, "a"
        header: .long 0xfffffff1; .byte 0, 0, 1, 8; .quad 2, 0, _start, names - header, 0, 0, 0, rows - header
        names: .asciz "main.first"; 1: .asciz "main.second"
        rows: .long first - _start, 2f - rows, second - _start, 3f - rows, last - _start
        2: .long 0, 0; 3: .long 0, 1b - names
    )");
    const std::string program = compile_c_guest("", {source, "-nostdlib", "-static"});
    const uint64_t real = read_symbols(program).at("real");
    CHECK(find_trap_addresses(program) == Addresses{real});
    CHECK(GoTable(open_elf(program)).find_name(real) == "main.second");
}

TEST_CASE("a file that is not ELF has nothing to patch") {
    const ScratchDirectory directory;
    CHECK(find_trap_addresses(directory.write("raw", "\x0f\xa2\xc3")).empty());
}

}  // namespace
}  // namespace reprise
