#include "cli/arguments/chaos_flags.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/decimal.hpp"
#include "base/error.hpp"
#include "cli/arguments/time_arguments.hpp"
#include "replay/analyze/test_runners.hpp"
#include "replay/analyze/vary_factor.hpp"

namespace reprise {
namespace {

void add_varied_factor(ChaosFlags& flags, const std::string& text) {
    if (text == "all") {
        flags.chaos = flags.varies_all = true;
        return;
    }
    const size_t equals = text.find('=');
    const std::string name = text.substr(0, equals);
    const auto* factor =
        std::ranges::find(all_factors, name, [](Factor each) { return get_factor_name(each); });
    if (factor == all_factors.end())
        fail("--vary: '{}' is not `all` or one of {}", name, fmt::join(factor_names, ", "));
    if (*factor == Factor::cpu_speed && equals != std::string::npos)
        fail("--vary {}: a speed is relative to a measurement, so no seed fixes it; use --compute", text);
    std::optional<uint64_t>& seed = flags.varied[*factor];
    if (equals != std::string::npos) seed = parse_decimal(text.substr(equals + 1), "--vary " + name);
}

void add_switch(ChaosFlags& flags, const std::string& text) {
    const Switch added = parse_switch(text);
    if (std::ranges::count(flags.switches, added.at, &Switch::at) != 0)
        fail("--switch {}: duplicate switch at this scheduling point", text);
    flags.switches.push_back(added);
}

}  // namespace

void add_chaos_flags(CommandLine& command_line, ChaosFlags& flags) {
    command_line.begin_group("Seeds");
    command_line.add_number_option("--seed", flags.seed,
                                   "Seed for entropy and schedule, or for the varied factors (default 0)");
    command_line.add_number_option("--rng-seed", flags.rng_seed, "Seed for entropy only");
    command_line.add_number_option("--sched-seed", flags.sched_seed, "Seed for the schedule only");
    command_line.add_flag("--chaos", flags.chaos,
                          "Vary all the default factors, such as schedule, entropy and clock");
    command_line.add_repeated_option(
        "--vary", "FACTOR[=SEED]", [&](const std::string& text) { add_varied_factor(flags, text); },
        "Vary only this factor; `all` adds timezone, locale and test_order to the defaults");
    command_line.add_option(
        "--max-delay", "SECONDS",
        [&](const std::string& text) { flags.max_delay = parse_seconds(text, "--max-delay").count(); },
        "Maximum total thread delay in a varied schedule (default 1)");
    command_line.add_option(
        "--max-clock-shift", "SECONDS",
        [&](const std::string& text) {
            flags.max_clock_shift = parse_seconds(text, "--max-clock-shift").count();
        },
        "Maximum offset of a varied clock from the epoch");
    command_line.add_repeated_option(
        "--switch", "POINT", [&](const std::string& text) { add_switch(flags, text); },
        "Force a thread switch, as printed by `reprise analyze`");
    command_line.add_repeated_option(
        "--compute", "THREAD:EVENT=MICROSECONDS",
        [&](const std::string& text) { flags.computations.append_range(parse_computations(text)); },
        "Let a computation take virtual time, as printed by `reprise analyze`");
    command_line.add_repeated_option(
        "--test", "CLASSNAME::NAME", [&](const std::string& name) { flags.tests.push_back(name); },
        "Run only this test of a suite, as named in its JUnit XML");
}

bool has_entropy_seed(const ChaosFlags& flags) {
    const auto varied = flags.varied.find(Factor::entropy);
    return flags.seed || flags.rng_seed || (varied != flags.varied.end() && varied->second);
}

void apply_chaos_flags(const ChaosFlags& flags, RunOptions& options) {
    if (flags.varied.contains(Factor::cpu_speed))
        fail("--vary cpu_speed needs a measured baseline run, so only `reprise analyze` takes it");
    const uint64_t seed = flags.seed.value_or(0);
    options.rng_seed = options.sched_seed = flags.varied.empty() ? seed : 0;
    for (const Factor factor : all_factors)
        if (const auto varied = flags.varied.find(factor); varied != flags.varied.end()) {
            vary_factor(options, factor, varied->second.value_or(seed));
        } else if (flags.chaos && (flags.varies_all || is_default_factor(factor))) {
            vary_factor(options, factor, seed);
        }
    options.rng_seed = flags.rng_seed.value_or(options.rng_seed);
    options.sched_seed = flags.sched_seed.value_or(options.sched_seed);
    options.chaos.max_delay = flags.max_delay;
    options.chaos.max_clock_shift = flags.max_clock_shift;
    options.chaos.switches = flags.switches;
    options.chaos.computations = flags.computations;
    select_tests(options.session, flags.tests);
    if (options.chaos.schedule && !flags.switches.empty())
        fail("--switch fixes the schedule, so it cannot be combined with --chaos or --vary schedule");
}

}  // namespace reprise
