#include "tests/guests/harness.hpp"

#include <doctest/doctest.h>
#include <glob.h>

#include <span>
#include <sstream>

#include "base/files.hpp"
#include "tests/support/fixtures.hpp"

namespace reprise {

std::vector<std::string> find_fixtures(std::string_view pattern) {
    const std::string directory(pattern.substr(0, pattern.rfind('/')));
    const std::string path = get_fixture_path(directory);
    glob_t found{};
    REQUIRE(::glob((path + std::string(pattern.substr(directory.size()))).c_str(), 0, nullptr, &found) == 0);
    std::vector<std::string> names;
    for (const char* match : std::span(found.gl_pathv, found.gl_pathc))
        names.push_back(directory + (match + path.size()));
    ::globfree(&found);
    return names;
}

Arguments make_fixture_command(const std::string& fixture) {
    if (fixture.ends_with(".py")) return {"/usr/bin/python3", "-B", get_fixture_path(fixture)};
    if (fixture.ends_with(".sh")) return {"/bin/bash", get_fixture_path(fixture)};
    return {compile_guest(fixture)};
}

std::string read_labelled_lines(const std::string& fixture, std::string_view label) {
    std::istringstream source(read_file(get_fixture_path(fixture)));
    std::string lines;
    for (std::string line; std::getline(source, line);)
        if (const size_t start = line.find(label); start != std::string::npos)
            lines += line.substr(start + label.size()) + '\n';
    return lines;
}

CommandResult run_guest(Arguments options, const Arguments& command, const CommandSetup& setup) {
    options.insert(options.begin(), {"run", "--timeout", "20"});
    options.emplace_back("--");
    options.insert(options.end(), command.begin(), command.end());
    return run_reprise(std::move(options), setup);
}

void check_native(const Arguments& command, const std::string& out, const CommandSetup& setup) {
    const CommandResult native = run_native(command, setup);
    const bool passes_natively = native.status == 0 && native.out == out;
    CHECK_MESSAGE(passes_natively, "expected: ", out, native);
}

void check_verified(Arguments options, const Arguments& command, const std::string& out,
                    const CommandSetup& setup) {
    options.emplace_back("--verify");
    const CommandResult result = run_guest(options, command, setup);
    const bool verifies =
        result.status == 0 && result.out == out && contains(result.err, ":: Success: deterministic.");
    CHECK_MESSAGE(verifies, "with ", options.front(), std::string(setup.lockdown ? " under lockdown" : ""),
                  ", expected: ", out, result);
}

}  // namespace reprise
