#include "replay/baseline/input_differences.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <tuple>

#include "base/paths.hpp"
#include "hostinput/rules.hpp"
#include "replay/baseline/packages.hpp"
#include "replay/baseline/per_job_inputs.hpp"
#include "replay/explain/setup_differences.hpp"

namespace reprise {
namespace {

// A package that is added to or removed from its directory is a change of that package.
std::vector<PathDifference> split_package_entries(PathDifference directory) {
    std::vector<PathDifference> differences;
    const auto extract = [&](std::vector<std::string>& names, FileChange change) {
        std::erase_if(names, [&](const std::string& name) {
            const auto make_entry = [&](const PathInput& parent, bool exists) {
                return PathInput{
                    .path = join_path(parent.path, name), .exists = exists, .proximity = parent.proximity};
            };
            if (!find_package(join_path(directory.after.path, name))) return false;
            differences.push_back({change, make_entry(directory.before, change == FileChange::vanished),
                                   make_entry(directory.after, change == FileChange::appeared)});
            return true;
        });
    };
    if (directory.change != FileChange::listing || find_package(directory.after.path)) return {directory};
    extract(directory.added, FileChange::appeared);
    extract(directory.removed, FileChange::vanished);
    if (!directory.added.empty() || !directory.removed.empty()) differences.push_back(std::move(directory));
    return differences;
}

class InputGrouper {
public:
    InputGrouper(InputComparison& comparison, const std::optional<HostFileChange>& divergence_cause)
        : comparison_(comparison), divergence_cause_(divergence_cause) {}

    void add_file(PathDifference file) {
        const std::string& path = file.after.path;
        if (!added_paths_.insert(path).second) return;  // a listing and a look-up may show the same change
        const auto per_job_name =
            find_per_job_file_group(path, file.change, comparison_.after.setup.directory);
        const auto package = per_job_name ? std::nullopt : find_package(path);
        InputGroup& group = per_job_name ? get_group(*per_job_name, InputRole::per_job)
                                         : get_group(package ? package->name : "", InputRole::candidate);
        if (!per_job_name && is_divergence_cause(path)) {
            group.role = InputRole::cause;
            group.cause_path = path;
        }
        group.is_package = package.has_value();
        group.proximity = std::min(group.proximity, get_proximity(file));
        group.rank = group.proximity.accessor == Proximity::Accessor::failing_process
                         ? InputGroup::Rank::failing_process_file
                         : InputGroup::Rank::other_file;
        group.files.push_back(std::move(file));
    }

    void add_setting(SetupDifference setting) {
        constexpr std::array per_job_settings{"working directory", "epoch", "entropy key"};
        constexpr std::array machine_settings{"kernel", "CPU model", "CPU features", "--cpus", "CPU quota"};
        const bool is_per_job_setting = std::ranges::contains(per_job_settings, setting.what);
        InputGroup& group =
            is_per_job_variable_setting(setting.what)
                ? get_group("variables", InputRole::per_job)
                : get_group("", is_per_job_setting ? InputRole::per_job : InputRole::candidate);
        if (std::ranges::contains(machine_settings, setting.what)) group.rank = InputGroup::Rank::machine;
        group.settings.push_back(std::move(setting));
    }

    void sort_groups() {
        for (InputGroup& group : comparison_.groups)
            std::ranges::stable_sort(group.files, {},
                                     [this](const auto& file) { return get_proximity(file); });
        std::ranges::stable_sort(comparison_.groups, {}, [](const InputGroup& group) {
            return std::tie(group.role, group.rank, group.proximity);
        });
    }

private:
    // An empty `name` makes a new group.
    InputGroup& get_group(const std::string& name, InputRole role) {
        std::vector<InputGroup>& groups = comparison_.groups;
        if (!name.empty()) {
            const auto [known, is_new] = group_indexes_.try_emplace({name, role}, groups.size());
            if (!is_new) return groups[known->second];
        }
        return groups.emplace_back(InputGroup{.role = role, .name = name});
    }

    Proximity get_proximity(const PathDifference& file) const {
        return (&comparison_.get_failed_run() == &comparison_.before ? file.before : file.after).proximity;
    }

    bool is_divergence_cause(const std::string& path) const {
        return divergence_cause_ &&
               (path == divergence_cause_->path || path == normalize_path(divergence_cause_->guest_path));
    }

    bool is_per_job_variable_setting(std::string_view what) const {
        if (!what.starts_with(variable_prefix)) return false;
        what.remove_prefix(variable_prefix.size());
        return is_per_job_variable(what) || std::ranges::contains(comparison_.before.per_job_variables, what);
    }

    InputComparison& comparison_;
    const std::optional<HostFileChange>& divergence_cause_;
    std::map<std::pair<std::string, InputRole>, size_t> group_indexes_;
    PathSet added_paths_;
};

std::optional<SetupDifference> find_stdin_difference(const InputProfile& before, const InputProfile& after) {
    const bool has_other_bytes =
        before.stdin_digest != 0 && after.stdin_digest != 0 && before.stdin_digest != after.stdin_digest;
    if (before.stdin_size == after.stdin_size && !has_other_bytes) return std::nullopt;
    return SetupDifference{"standard input", fmt::format("{} bytes", before.stdin_size),
                           fmt::format("{} {}bytes", after.stdin_size, has_other_bytes ? "other " : "")};
}

}  // namespace

InputComparison compare_inputs(InputProfile before, InputProfile after,
                               const std::optional<HostFileChange>& divergence_cause) {
    InputComparison comparison{std::move(before), std::move(after)};
    InputGrouper grouper(comparison, divergence_cause);
    for (PathDifference& difference : find_path_differences(comparison.before, comparison.after))
        for (PathDifference& file : split_package_entries(std::move(difference)))
            grouper.add_file(std::move(file));
    for (SetupDifference& setting : find_setup_differences(comparison.before.setup, comparison.after.setup))
        grouper.add_setting(std::move(setting));
    if (const auto input = find_stdin_difference(comparison.before, comparison.after))
        grouper.add_setting(*input);
    grouper.sort_groups();
    return comparison;
}

std::string_view to_string(InputRole role) {
    constexpr std::array names{"cause", "candidate", "per_job"};
    return names.at(static_cast<size_t>(role));
}

}  // namespace reprise
