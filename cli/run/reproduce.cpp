#include "cli/run/reproduce.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "replay/log/run_setup.hpp"

namespace reprise {
namespace {

// Options that only the search uses or that are regenerated below. All take a value.
constexpr std::array replaced_options{"--seeds",
                                      "--target-exit-code",
                                      "--target-stdout",
                                      "--target-stderr",
                                      "--target-output",
                                      "--junit",
                                      "--time-limit",
                                      "--jobs",
                                      "--max-slowdown",
                                      "--test",
                                      "--json",
                                      "--report",
                                      "--seed",
                                      "--vary",
                                      "--epoch",
                                      "--env",
                                      "-e"};

void add_kept_options(std::vector<std::string>& command, std::span<const std::string> options) {
    for (size_t i = 0; i < options.size(); i++) {
        const std::string& option = options[i];
        if (std::ranges::count(replaced_options, option.substr(0, option.find('='))) != 0) {
            if (!option.contains('=')) i++;
        } else if (option != "--chaos" && option != "--no-minimize" && option != "--" &&
                   !option.starts_with("-e")) {
            command.push_back(option);
        }
    }
}

}  // namespace

std::vector<std::string> list_assigned_variables(const RunFlags& flags) {
    std::vector<std::string> names;
    for (const std::string& assignment : flags.variables)
        if (assignment.contains('=')) names.push_back(assignment.substr(0, assignment.find('=')));
    return names;
}

std::vector<std::string> make_repro_command(std::span<const std::string> arguments, const RunFlags& flags,
                                            RunOptions baseline_options, const Finding& finding) {
    const Variation& variation = finding.failing;
    std::vector<std::string> command{std::filesystem::read_symlink("/proc/self/exe"), "run"};
    const auto add = [&command](const char* option, const std::string& text) {
        command.insert(command.end(), {option, text});
    };
    add_kept_options(command, arguments.first(arguments.size() - flags.command.size()));
    for (const std::string& assignment : flags.variables)
        add("-e", assignment.substr(0, assignment.find('=')));
    baseline_options.epoch = variation.epoch.value_or(baseline_options.epoch);
    add("--epoch", format_epoch(make_run_setup(baseline_options)));
    // Trials have virtual timing, but with network access `run` defaults to real timing.
    if (flags.has_external_access() && !flags.timing) add("--timing", "virtual");
    // Without a seed, its entropy would be fresh.
    if (flags.has_external_access() && !baseline_options.entropy_key) add("--seed", "0");
    std::map<Factor, uint64_t> seeds = variation.seeds;
    for (const auto& [factor, seed] : flags.seeds.varied)
        if (seed) seeds[factor] = *seed;
    for (const auto& [factor, seed] : seeds)
        add("--vary", fmt::format("{}={}", get_factor_name(factor), seed));
    for (const Switch& change : variation.switches) add("--switch", to_text(change));
    if (variation.computations && !variation.computations->empty())
        add("--compute", to_text(*variation.computations));
    for (const std::string& test : variation.tests) add("--test", test);
    if (const auto hang_timeout = finding.hang_timeout)
        add("--timeout", std::to_string(std::chrono::ceil<std::chrono::seconds>(*hang_timeout).count()));
    command.emplace_back("--");
    command.insert(command.end(), flags.command.begin(), flags.command.end());
    return command;
}

}  // namespace reprise
