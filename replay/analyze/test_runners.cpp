#include "replay/analyze/test_runners.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <filesystem>
#include <ranges>
#include <set>

#include "base/files.hpp"
#include "base/sha256.hpp"

namespace reprise {
namespace {

constexpr std::string_view pytest_plugin =
    R"python("""Selects and shuffles tests for Reprise. PYTEST_DONT_REWRITE"""
import hashlib
import os

import pytest
from _pytest.junitxml import mangle_test_address

SEED = os.environ.get("REPRISE_TEST_SEED")
SELECTED = set(os.environ.get("REPRISE_TESTS", "").splitlines())
MODULES = {part for name in SELECTED for part in name.partition("::")[0].split(".")}


def get_junit_name(item):
    *scopes, name = mangle_test_address(item.nodeid)
    return ".".join(scopes) + "::" + name


def get_sort_key(item):
    """Keeps the tests of a module or class together, so that their fixtures are set up once."""
    return [hashlib.sha256(f"{SEED}/{node.nodeid}".encode()).digest() for node in item.listchain()]


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    if SELECTED:
        items[:] = [item for item in items if get_junit_name(item) in SELECTED]
    if SEED:
        items.sort(key=get_sort_key)


if pytest.__version__.split(".")[0] not in "3456":

    def pytest_ignore_collect(collection_path):
        is_test_module = collection_path.match("test_*.py") or collection_path.match("*_test.py")
        return True if SELECTED and is_test_module and collection_path.stem not in MODULES else None
)python";

constexpr std::string_view pytest_plugin_name = "reprise_pytest_plugin";

void append_to_variable(Environment& environment, std::string_view name, char separator,
                        std::string_view item) {
    const std::string_view old_value = find_variable(environment, name).value_or("");
    if (old_value.contains(item)) return;
    set_variable(environment, name,
                 old_value.empty() ? std::string(item) : fmt::format("{}{}{}", old_value, separator, item));
}

void load_pytest_plugin(Environment& environment) {
    // Named by its content, since several releases may share the state directory.
    const std::string directory =
        fmt::format("{}/pytest-{}", get_state_directory(), to_hex(sha256(pytest_plugin)).substr(0, 8));
    const std::string path = fmt::format("{}/{}.py", directory, pytest_plugin_name);
    if (try_read_file(path) != pytest_plugin) {
        create_parent_directories(path);
        replace_file(path, pytest_plugin);
    }
    append_to_variable(environment, "PYTHONPATH", ':', directory);
    append_to_variable(environment, "PYTEST_PLUGINS", ',', pytest_plugin_name);
}

struct TestName {
    std::string_view class_name;
    std::string_view name;
};
using TestNameList = std::span<const TestName>;

TestName split_test_name(std::string_view text) {
    const size_t separator = text.find("::");
    if (separator == std::string_view::npos) return {text, text};
    return {text.substr(0, separator), text.substr(separator + 2)};
}

// Omits duplicates and empty texts.
std::string join_tests(TestNameList tests, std::string_view separator,
                       std::invocable<const TestName&> auto format) {
    auto texts = tests | std::views::transform(format) | std::ranges::to<std::set>();
    texts.erase("");
    return fmt::format("{}", fmt::join(texts, separator));
}

bool is_word_character(char character) {
    return std::isalnum(static_cast<unsigned char>(character)) != 0 || character == '_';
}

std::string escape_regex(std::string_view text) {
    std::string escaped;
    for (const char character : text) {
        if (std::string_view(R"(\^$.|?*+()[]{}/)").contains(character)) escaped += '\\';
        escaped += character;
    }
    return escaped;
}

// A subtest runs with its whole function.
void select_go_tests(Environment& environment, TestNameList tests) {
    const std::string functions = join_tests(tests, "|", [](const TestName& test) {
        const std::string_view function = test.name.substr(0, test.name.find('/'));
        return function.starts_with("Test") && !function.contains(' ') ? function : "";
    });
    if (!functions.empty())
        append_to_variable(environment, "GOFLAGS", ' ', fmt::format("-run=^({})$", functions));
}

// A parameterized test, such as `adds[1]`, runs with all its parameters. The `mvn` script splits MAVEN_OPTS
// into words, so only identifiers go in.
void select_surefire_tests(Environment& environment, TestNameList tests) {
    const std::string methods = join_tests(tests, ",", [](const TestName& test) {
        const auto is_class_character = [](char each) {
            return is_word_character(each) || each == '.' || each == '$';
        };
        const std::string_view method(test.name.begin(),
                                      std::ranges::find_if_not(test.name, is_word_character));
        return std::ranges::all_of(test.class_name, is_class_character) && !method.empty()
                   ? fmt::format("{}#{}{}", test.class_name, method, method != test.name ? "*" : "")
                   : "";
    });
    if (!methods.empty())
        append_to_variable(environment, "MAVEN_OPTS", ' ',
                           fmt::format("-Dtest={} -Dsurefire.failIfNoSpecifiedTests=false", methods));
}

// These runners read no variable, so the command itself must be the runner or its launcher, such as npx.
void select_by_arguments(std::vector<std::string>& command, TestNameList tests) {
    // jest-junit puts a space before the name of a test that is in no `describe` block.
    const std::string pattern =
        fmt::format("^({})$", join_tests(tests, "|", [](const TestName& test) {
                        return escape_regex(test.name.substr(test.name.starts_with(' ') ? 1 : 0));
                    }));
    constexpr size_t max_launcher_words = 3;
    for (size_t index = 0; index < std::min(command.size(), max_launcher_words); index++) {
        const std::string program = std::filesystem::path(command[index]).stem();
        const auto next = command.begin() + static_cast<ptrdiff_t>(index) + 1;
        if (program == "ctest") {
            command.insert(command.end(), {"--tests-regex", pattern});
        } else if (program == "jest") {
            command.insert(next, "--testNamePattern=" + pattern);
        } else if (program == "nextest" && next != command.end() && *next == "run") {
            command.insert(next + 1, fmt::format("--filterset=test(/{}/)", pattern));
        } else {
            continue;
        }
        return;
    }
}

}  // namespace

void shuffle_tests(Environment& environment, uint64_t seed) {
    constexpr uint64_t max_googletest_seed = 99'999;  // and zero means the time
    load_pytest_plugin(environment);
    set_variable(environment, "REPRISE_TEST_SEED", std::to_string(seed));
    append_to_variable(environment, "GOFLAGS", ' ', fmt::format("-shuffle={}", seed % INT64_MAX));
    set_variable(environment, "GTEST_SHUFFLE", "1");
    set_variable(environment, "GTEST_RANDOM_SEED", std::to_string(1 + seed % max_googletest_seed));
}

void select_tests(SessionOptions& session, std::span<const std::string> names) {
    if (names.empty()) return;
    const auto tests = names | std::views::transform(split_test_name) | std::ranges::to<std::vector>();
    select_by_arguments(session.command, tests);
    if (!session.environment) return;
    Environment& environment = *session.environment;
    load_pytest_plugin(environment);
    set_variable(environment, "REPRISE_TESTS", fmt::format("{}", fmt::join(names, "\n")));
    set_variable(environment, "GTEST_FILTER", join_tests(tests, ":", [](const TestName& test) {
                     return fmt::format("{}.{}", test.class_name, test.name);
                 }));
    select_go_tests(environment, tests);
    select_surefire_tests(environment, tests);
}

}  // namespace reprise
