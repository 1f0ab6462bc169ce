// What the tests of whole guests share: finding fixtures, and comparing a verified run with a native one.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tests/support/command.hpp"

namespace reprise {

// The names, such as "guests/exec.c", of the fixtures that match a shell pattern. None is a failure.
std::vector<std::string> find_fixtures(std::string_view pattern);

// How to run a C, C++, Python or Bash fixture, which is compiled if need be.
Arguments make_fixture_command(const std::string& fixture);

// What follows `label`, such as "EXPECT: ", in each of the fixture's comments that has it, with the newline.
std::string read_labelled_lines(const std::string& fixture, std::string_view label);

// `reprise run OPTIONS -- COMMAND`, cut short if it hangs.
CommandResult run_guest(Arguments options, const Arguments& command, const CommandSetup& setup = {});

// Each checks that the command exits 0 having printed `out`.
void check_native(const Arguments& command, const std::string& out, const CommandSetup& setup = {});
void check_verified(Arguments options, const Arguments& command, const std::string& out,
                    const CommandSetup& setup = {});

}  // namespace reprise
