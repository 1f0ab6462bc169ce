// Pseudo-terminals, against Linux's own. fixtures/guests/terminals.c has the system calls.
#include <doctest/doctest.h>

#include <sstream>

#include "tests/machine/shell.hpp"
#include "tests/support/fixtures.hpp"

namespace reprise {

TEST_CASE("random keys in random modes are edited and echoed as by Linux") {
    const std::string typist = compile_guest("typist.c");
    std::istringstream native(run_native({typist, "1000"}).out);
    std::istringstream emulated(run_reprise({"run", "--", typist, "1000"}).out);
    int rounds = 0;
    for (std::string expected, line; std::getline(native, expected) && std::getline(emulated, line); rounds++)
        REQUIRE(line == expected);
    CHECK(rounds == 1000);
}

TEST_CASE("script gives a command the run's first terminal") {
    for (const bool lockdown : {false, true})
        CHECK(verify_script(
                  "script -qec 'tty; ls -1 /dev/pts; stat -Lc %t:%T /dev/stdin; ps -o tty= -p $$' /dev/null",
                  {.lockdown = lockdown}) == "/dev/pts/0\r\n0\r\nptmx\r\n88:0\r\npts/0\r\n");
}

TEST_CASE("an interactive shell suspends and interrupts its jobs") {
    const std::string out = verify_script(R"(
        press() { sleep 1; printf "$1"; }
        { press 'sleep 99\n'; press '\032'; press 'fg\n'; press '\003'; press 'echo status=$?; exit\n'; sleep 1; } |
            script -qec 'bash --norc +o history -i' /dev/null)");
    CAPTURE(out);
    CHECK(contains(out, "Stopped"));
    CHECK(contains(out, "status=130"));
}

}  // namespace reprise
