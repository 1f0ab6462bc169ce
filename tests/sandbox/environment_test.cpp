// The bases of a guest's environment, and -e.
#include "sandbox/environment.hpp"

#include <algorithm>

#include "tests/sandbox/session_helpers.hpp"

using namespace reprise;

TEST_CASE("each base takes what it should from the caller") {
    ::setenv("HOME", "/home/someone", 1);
    ::unsetenv("USER");
    ::setenv("TZ", "Asia/Tokyo", 1);
    CHECK(base_environment(BaseEnvironment::empty).empty());
    CHECK(base_environment(BaseEnvironment::minimal) ==
          Environment{"HOME=/home/someone", "LANG=C.UTF-8", fmt::format("PATH={}", std::getenv("PATH")),
                      "TZ=UTC"});
    CHECK(find_variable(base_environment(BaseEnvironment::host), "TZ") == "Asia/Tokyo");
}

TEST_CASE("the order in which the caller exported its variables does not show") {
    const auto after_exporting = [](const char* one, const char* other) {
        for (const char* name : {one, other}) ::unsetenv(name);
        for (const char* name : {one, other}) ::setenv(name, "1", 1);
        return base_environment(BaseEnvironment::host);
    };
    CHECK(after_exporting("ORDER_A", "ORDER_B") == after_exporting("ORDER_B", "ORDER_A"));
}

TEST_CASE("-e sets, replaces or passes on a variable") {
    ::setenv("PASSED", "on", 1);
    Environment environment{"A=old", "AB=kept"};
    for (const char* assignment : {"PASSED", "A=x=y", "EMPTY="}) assign_variable(environment, assignment);
    CHECK(environment == Environment{"A=x=y", "AB=kept", "EMPTY=", "PASSED=on"});
    CHECK(find_variable(environment, "EMPTY") == "");
    CHECK(!find_variable(environment, "PASS"));
    CHECK(contains(get_error_message([&] { assign_variable(environment, "NEVER_SET"); }), "NEVER_SET"));
    CHECK(contains(get_error_message([&] { assign_variable(environment, "=x"); }), "name"));
}
