// The files of fixtures/, and guests compiled from them. Every user can read the paths returned here, even
// if the checkout is closed to them. They last until the test program ends.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace reprise {

// Of a file or directory, such as "workloads/git.sh".
std::string get_fixture_path(std::string_view name);

// Compiles a C or C++ fixture, such as "cases/stable/addresses.c", with -O1 -g -pthread, the flags of its
// `CFLAGS:` comment and `flags`, and returns the program's path. Each is compiled once.
std::string compile_guest(std::string_view name, const std::vector<std::string>& flags = {});

// The same for C source that is short enough to stand in its test.
std::string compile_c_guest(std::string_view source, const std::vector<std::string>& flags = {});

// Copies of the programs that the build made.
const std::string& get_reprise_path();
const std::string& get_lockdown_path();

}  // namespace reprise
