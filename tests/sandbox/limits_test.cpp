// limits.conf and --limit.
#include "sandbox/limits.hpp"

#include <rapidcheck.h>

#include "tests/sandbox/session_helpers.hpp"
#include "tests/support/property.hpp"

using namespace reprise;

namespace {

std::string get_limits_error(std::string_view text) {
    return get_error_message([&] { parse_limits(text, "limits.conf"); });
}

std::string generate_whitespace() { return *rc::gen::element<std::string>("", " ", "\t", "  \t "); }

std::string generate_line(std::string key, uint64_t value) {
    for (char& letter : key)
        if (*rc::gen::arbitrary<bool>()) letter = static_cast<char>(std::toupper(letter));
    std::string line = generate_whitespace() + key;
    line += generate_whitespace() + "=";
    line += generate_whitespace();
    line += std::string(*rc::gen::inRange<size_t>(0, 3), '0') + std::to_string(value);
    line += generate_whitespace();
    return line + *rc::gen::element<std::string>("", "# cpu = 1", "#");
}

uint64_t generate_value(uint64_t max_value) {
    return *rc::gen::oneOf(rc::gen::element<uint64_t>(0, 1, max_value),
                           rc::gen::inRange<uint64_t>(0, max_value));
}

}  // namespace

TEST_CASE("limits.conf reads the same however it was saved") {
    const Limits expected{.mem_mb = 512, .nofile = 10};
    for (const std::string_view text : {
             "mem_mb = 512\nnofile = 10\n",
             "# limits\r\n\r\nmem_mb = 512\r\nnofile = 10\r\n",
             "# limits\rmem_mb = 512\rnofile = 10\r",
             "\xef\xbb\xbfmem_mb=512\nnofile=010",
             "\tMEM_MB\t=\t512\t# half a GiB\n  NoFile = 10  \ncpu = 0\n\n\n",
         }) {
        CAPTURE(text);
        CHECK(parse_limits(text, "limits.conf") == expected);
    }
    CHECK(parse_limits("", "limits.conf") == Limits{});
}

TEST_CASE("a bad line is refused with file, line and cause") {
    const std::vector<std::pair<std::string, std::string>> cases{
        {"memory = 1", "unknown key 'memory'"},
        {"= 1", "unknown key ''"},
        {"CPU = 0", "cpu is repeated, after limits.conf:1"},
        {"nofile 8", "expected key = value"},
        {"nofile =", "missing"},
        {"nofile = -1", "sign"},
        {"nofile = +1", "sign"},
        {"nofile = 1.5", "fraction"},
        {"nofile = 0x10", "trailing text"},
        {"mem_mb = 64 MB", "trailing text"},
        {"mem_mb = unlimited", "not a number"},
        {"mem_mb = 8796093022208", "the maximum is 8796093022207"},
        {"fsize_mb = 8796093022208", "the maximum is 8796093022207"},
        {"nproc = 18446744073709551617", "too large"},
        {"\x1b[2J = 1", "unknown key '\\x1b[2J'"},
    };
    for (const auto& [line, cause] : cases) {
        const std::string message = get_limits_error("cpu = 0\r\n\r\n" + line);
        CAPTURE(message);
        CHECK(message.starts_with("limits.conf:3: "));
        CHECK(contains(message, cause));
    }
    CHECK(contains(get_limits_error("cpu = 18446744074"), "too large"));
    CHECK(contains(get_limits_error(std::string("\xff\xfe"
                                                "c\0p\0u\0",
                                                8)),
                   "UTF-8"));
    CHECK(contains(get_error_message([] { read_limits("/missing/limits.conf"); }), "/missing/limits.conf"));
}

TEST_CASE("--limit overrides the file, and is held to the same rules") {
    const auto with = [](const Arguments& flags) { return override_limits({.mem_mb = 1, .cpu = 2}, flags); };
    CHECK(with({"cpu=0", "NOFILE=8"}) == Limits{.mem_mb = 1, .nofile = 8});
    CHECK(contains(get_error_message([&] { with({"cpu=1", "cpu=2"}); }), "--limit cpu=2: cpu is repeated"));
    CHECK(contains(get_error_message([&] { with({"cpu=1.5"}); }), "fraction"));
    CHECK(contains(get_error_message([&] { with({""}); }), "expected key = value"));
}

TEST_CASE("any limits, in any order and spelling, are read back") {
    CHECK(check_property([] {
        const Limits limits{generate_value(max_mebibytes), generate_value(INT64_MAX),
                            generate_value(INT64_MAX), generate_value(max_mebibytes),
                            generate_value(max_cpu_seconds)};
        std::vector lines{generate_line("mem_mb", limits.mem_mb), generate_line("nproc", limits.nproc),
                          generate_line("nofile", limits.nofile), generate_line("fsize_mb", limits.fsize_mb),
                          generate_line("cpu", limits.cpu),       generate_whitespace()};
        std::string text = *rc::gen::element<std::string>("", "\xef\xbb\xbf");
        while (!lines.empty()) {
            const auto line = lines.begin() + *rc::gen::inRange<long>(0, std::ssize(lines));
            text += *line + *rc::gen::element<std::string>("\n", "\r\n");
            lines.erase(line);
        }
        RC_ASSERT(parse_limits(text, "any") == limits);
        RC_ASSERT(parse_limits(format_limits(limits), "any") == limits);
    }));
}

TEST_CASE("a stray character in a value is never ignored") {
    CHECK(check_property([] {
        const char stray =
            *rc::gen::suchThat<char>([](char byte) { return std::isdigit(byte & 0xff) == 0 && byte != '#'; });
        const std::string message =
            get_limits_error(fmt::format("nofile = {}{}5", generate_value(1'000'000), stray));
        RC_ASSERT(message.starts_with("limits.conf:"));
    }));
}
