// Every scenario of fixtures/guests/ passes on Linux itself, and verifies with and without patching.
//
// One file: guests_tests -sc='guests/exec.c*'   One scenario: guests_tests -sc=guests/exec.c,*:scripts
#include <doctest/doctest.h>

#include <map>
#include <sstream>

#include "tests/guests/harness.hpp"
#include "tests/support/fixtures.hpp"

namespace reprise {
namespace {

const std::vector<std::string>& list_scenarios(const std::string& program) {
    // doctest enters a test case anew for each subcase.
    static std::map<std::string, std::vector<std::string>> cache;
    std::vector<std::string>& names = cache[program];
    if (names.empty()) {
        std::istringstream listing(run_native({program}).out);
        for (std::string name; listing >> name;) names.push_back(name);
    }
    REQUIRE(!names.empty());
    return names;
}

constexpr const char* expected_output = "passed\n";

using ScenarioCheck = void (*)(const Arguments& command);

void for_each_scenario(const std::vector<std::string>& fixtures, const Arguments& flags,
                       ScenarioCheck check) {
    for (const std::string& fixture : fixtures) {
        SUBCASE(fixture.c_str()) {
            const std::string program = compile_guest(fixture, flags);
            for (const std::string& name : list_scenarios(program)) {
                SUBCASE(std::string(fixture).append(":").append(name).c_str()) { check({program, name}); }
            }
        }
    }
}

const std::vector<std::string>& list_guest_fixtures() {
    static const std::vector<std::string> fixtures = find_fixtures("guests/*.c");
    return fixtures;
}

}  // namespace

TEST_CASE("scenarios pass natively") {
    for_each_scenario(list_guest_fixtures(), {},
                      [](const Arguments& command) { check_native(command, expected_output); });
}

TEST_CASE("scenarios verify") {
    for_each_scenario(list_guest_fixtures(), {},
                      [](const Arguments& command) { check_verified({}, command, expected_output); });
}

TEST_CASE("scenarios verify without patching") {
    for_each_scenario(list_guest_fixtures(), {}, [](const Arguments& command) {
        check_verified({"--no-patching"}, command, expected_output);
    });
}

TEST_CASE("static builds verify under lockdown") {
    for_each_scenario({"guests/exec.c", "guests/memory.c", "guests/threads.c", "guests/handlers.c"},
                      {"-static"}, [](const Arguments& command) {
                          check_native(command, expected_output, {.lockdown = true});
                          check_verified({}, command, expected_output, {.lockdown = true});
                      });
}

}  // namespace reprise
