#include "replay/explain/setup_differences.hpp"

#include <map>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"

namespace reprise {
namespace {

// The value that each side gives to a name, which is empty if it gives none.
template <typename Item, typename ValueOf>
auto pair_by_name(const std::vector<Item>& left, const std::vector<Item>& right, ValueOf value_of) {
    std::map<std::string, std::pair<std::string, std::string>> pairs;
    for (const Item& item : left) pairs[item.name].first = value_of(item);
    for (const Item& item : right) pairs[item.name].second = value_of(item);
    std::erase_if(pairs, [](const auto& pair) { return pair.second.first == pair.second.second; });
    return pairs;
}

std::string format_extra_features(const RunSetup& one, const RunSetup& other) {
    std::set<std::string> only(one.cpu_features.begin(), one.cpu_features.end());
    for (const std::string& feature : other.cpu_features) only.erase(feature);
    std::string text;
    for (const std::string& feature : only) text += (text.empty() ? "+" : " +") + feature;
    return text.empty() ? "none of its own" : text;
}

std::string format_clock_pace(const ClockPace& pace) {
    return fmt::format("{} ns more per {} reads, up to {} times", pace.increment_nanoseconds,
                       pace.reads_per_increment, pace.max_increments);
}

}  // namespace

std::vector<SetupDifference> find_setup_differences(const RunSetup& left, const RunSetup& right) {
    std::vector<SetupDifference> differences;
    const auto compare = [&differences](std::string what, std::string one, std::string other) {
        if (one != other) differences.push_back({std::move(what), std::move(one), std::move(other)});
    };
    compare("arguments", shell_join(left.command), shell_join(right.command));
    compare("working directory", left.directory, right.directory);
    const auto digest_of = [](const Variable& variable) { return to_hex(variable.digest); };
    for (const auto& [name, digests] : pair_by_name(left.variables, right.variables, digest_of)) {
        const char* const second_value = digests.first.empty() ? "set" : "set to another value";
        compare(std::string(variable_prefix) + name, digests.first.empty() ? unset_value : "set",
                digests.second.empty() ? unset_value : second_value);
    }
    compare("entropy seed", std::to_string(left.rng_seed), std::to_string(right.rng_seed));
    compare("schedule seed", std::to_string(left.sched_seed), std::to_string(right.sched_seed));
    compare("epoch", format_epoch(left), format_epoch(right));
    compare("clock pace", format_clock_pace(left.clock_pace), format_clock_pace(right.clock_pace));
    const auto value_of = [](const Setting& setting) { return setting.value; };
    for (const auto& [name, values] : pair_by_name(left.settings, right.settings, value_of)) {
        compare(name, values.first.empty() ? unset_value : values.first,
                values.second.empty() ? unset_value : values.second);
        differences.back().is_guest_visible =
            name != "--timeout" && name != "--output-bytes" && name != "--memory-bytes";
    }
    if (!left.kernel_release.empty() && !right.kernel_release.empty()) {
        compare("kernel", left.kernel_release, right.kernel_release);
        compare("CPU model", left.cpu_model, right.cpu_model);
    }
    compare("CPU features", format_extra_features(left, right), format_extra_features(right, left));
    return differences;
}

}  // namespace reprise
