// The programs of fixtures/cases/ and fixtures/correct/ do what their comments say.
#include <doctest/doctest.h>

#include "tests/guests/harness.hpp"

namespace reprise {
namespace {

void check_expectations(std::string_view pattern) {
    for (const std::string& fixture : find_fixtures(pattern)) {
        SUBCASE(fixture.c_str()) {
            const Arguments command = make_fixture_command(fixture);
            const std::string out = read_labelled_lines(fixture, "EXPECT: ");
            check_native(command, out);
            check_verified({}, command, out);
            check_verified({"--no-patching"}, command, out);
            check_verified({}, command, out, {.lockdown = true});
        }
    }
}

}  // namespace

TEST_CASE("native cases verify with their expected output") { check_expectations("cases/native/*"); }

TEST_CASE("correct threaded programs verify with their expected output") {
    check_expectations("correct/*.c");
}

TEST_CASE("stable cases print the same in separate invocations") {
    for (const std::string& fixture : find_fixtures("cases/stable/*")) {
        SUBCASE(fixture.c_str()) {
            const Arguments command = make_fixture_command(fixture);
            const CommandResult first = run_guest({}, command);
            INFO(first);
            CHECK(first.status == 0);
            CHECK(!first.out.empty());
            CHECK(run_guest({}, command).out == first.out);
            CHECK(run_guest({"--no-patching"}, command).out == first.out);
            CHECK(run_guest({}, command, {.lockdown = true}).out == first.out);
        }
    }
}

}  // namespace reprise
