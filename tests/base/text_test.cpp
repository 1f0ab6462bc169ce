// Escaping and quoting.
#include "base/text.hpp"

#include <doctest/doctest.h>

#include "tests/support/command.hpp"

using namespace reprise;

TEST_CASE("escape_line keeps text and shows everything that a terminal would act on") {
    CHECK(escape_line("plain é 日本 😀 \\") == "plain é 日本 😀 \\");
    CHECK(escape_line("a\nb\r\t\x1b[2J\x7f") == R"(a\nb\r\t\x1b[2J\x7f)");
    CHECK(escape_line("\xc2\x9b") == R"(\xc2\x9b)");
    CHECK(escape_line("\xe2\x80\xa8") == R"(\xe2\x80\xa8)");
    CHECK(escape_lines("a\n\x1b\n") == "a\n\\x1b\n");
}

TEST_CASE("overlong, surrogate, cut and out-of-range sequences are not UTF-8") {
    for (const char* bytes :
         {"\x80", "\xc0\xaf", "\xe0\x80\xaf", "\xed\xa0\x80", "\xe6\x97", "\xf4\x90\x80\x80", "\xff"})
        CHECK(get_utf8_length(bytes) == 0);
    CHECK(get_utf8_length("\xf4\x8f\xbf\xbf") == 4);
}

TEST_CASE("a shell reads quoted words back exactly") {
    Arguments words{"", "it's", "a b", "$(echo x)", "it's\n\\n", "\001f", "~", "*"};
    for (int byte = 1; byte < 256; ++byte) words.emplace_back(1, static_cast<char>(byte));
    std::string expected;
    for (const std::string& word : words) expected += word + '\0';
    const std::string line = shell_join(words);
    CHECK(escape_line(line) == line);
    CHECK(run_native({"bash", "-c", "printf '%s\\0' " + line}).out == expected);
    CHECK(shell_quote("--seed=1") == "--seed=1");
}
