#include "sandbox/environment.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/error.hpp"
#include "sandbox/credential_variables.hpp"

namespace reprise {
namespace {

std::string_view get_variable_name(std::string_view entry) { return entry.substr(0, entry.find('=')); }

// These differ between invocations of one command, and would shift the addresses on the guest's stack.
bool is_invocation_variable(std::string_view name) {
    constexpr std::array names{"_", "OLDPWD", "SHLVL", "REPRISE_STATE_DIR", "REPRISE_EPOCH", "HERMIT_EPOCH"};
    return std::ranges::contains(names, name);
}

bool is_filtered_out(std::string_view entry) {
    const std::string_view name = get_variable_name(entry);
    return is_invocation_variable(name) ||
           is_credential_variable(name, entry.substr(std::min(name.size() + 1, entry.size())));
}

}  // namespace

Environment base_environment(BaseEnvironment base) {
    Environment environment;
    if (base == BaseEnvironment::minimal) {
        environment = {"LANG=C.UTF-8", "TZ=UTC"};
        for (const char* name : {"PATH", "HOME", "USER"})
            if (const char* value = std::getenv(name)) set_variable(environment, name, value);
    } else if (base != BaseEnvironment::empty) {
        for (char** entry = environ; *entry != nullptr; ++entry) environment.emplace_back(*entry);
        if (base == BaseEnvironment::filtered) std::erase_if(environment, is_filtered_out);
    }
    std::ranges::stable_sort(environment, {}, get_variable_name);
    return environment;
}

std::vector<std::string> find_withheld_variables(const Environment& environment) {
    std::vector<std::string> names;
    for (const std::string& entry : base_environment(BaseEnvironment::host))
        if (const std::string_view name = get_variable_name(entry);
            !is_invocation_variable(name) && !find_variable(environment, name))
            names.emplace_back(name);
    return names;
}

std::optional<std::string_view> find_variable(const Environment& environment, std::string_view name) {
    for (const std::string_view entry : environment)
        if (entry.size() > name.size() && get_variable_name(entry) == name)
            return entry.substr(name.size() + 1);
    return std::nullopt;
}

void set_variable(Environment& environment, std::string_view name, std::string_view value) {
    std::string entry = fmt::format("{}={}", name, value);
    std::erase_if(environment,
                  [&](const std::string& old) { return get_variable_name(old) == get_variable_name(entry); });
    const auto position = std::ranges::find_if(environment, [&](const std::string& other) {
        return get_variable_name(other) > get_variable_name(entry);
    });
    environment.insert(position, std::move(entry));
}

void assign_variable(Environment& environment, std::string_view assignment) {
    const std::string name(get_variable_name(assignment));
    if (name.empty()) fail("-e needs a variable name, as in -e NAME or -e NAME=VALUE");
    if (name.size() < assignment.size()) {
        set_variable(environment, name, assignment.substr(name.size() + 1));
    } else if (const char* value = std::getenv(name.c_str())) {
        set_variable(environment, name, value);
    } else {
        fail("-e {0}: the variable is not set; give it a value with -e {0}=VALUE", name);
    }
}

}  // namespace reprise
