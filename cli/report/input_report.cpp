#include "cli/report/input_report.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "base/text.hpp"
#include "cli/report/comparison_report.hpp"
#include "cli/report/formatting.hpp"
#include "replay/baseline/packages.hpp"
#include "replay/explain/setup_differences.hpp"

namespace reprise {
namespace {

std::string format_entry_names(std::string_view sign, const std::vector<std::string>& names) {
    constexpr size_t max_named = 3;
    std::string text;
    for (const std::string& name : names | std::views::take(max_named))
        text += fmt::format(" {}{}", sign, name);
    return names.size() > max_named ? fmt::format("{} and {} more", text, names.size() - max_named) : text;
}

std::string describe_path_change(const PathDifference& file) {
    const auto& [change, before, after, added, removed] = file;
    switch (change) {
        case FileChange::content: return "content, " + format_size_change(before.size, after.size);
        case FileChange::listing:
            return "listing," + format_entry_names("+", added) + format_entry_names("-", removed);
        case FileChange::link:
            return fmt::format("link to {}, then to {}", before.target.value_or(""),
                               after.target.value_or(""));
        case FileChange::metadata: return fmt::format("mode {:06o}, then {:06o}", before.mode, after.mode);
        default: return std::string(to_string(change));
    }
}

// Such as `6.2.0, then 8.0.0`. Empty unless the package's paths have versions that differ.
std::string describe_version_change(const InputGroup& package) {
    const auto list_versions = [&](PathInput PathDifference::* side) {
        std::set<std::string> versions;
        for (const PathDifference& file : package.files)
            if (const auto found = find_package((file.*side).path); found && (file.*side).exists)
                versions.insert(found->version);
        versions.erase("");
        return versions;
    };
    const std::set<std::string> before = list_versions(&PathDifference::before);
    const std::set<std::string> after = list_versions(&PathDifference::after);
    if (before.empty() || after.empty() || before == after) return "";
    return fmt::format(" ({}, then {})", fmt::join(before, " and "), fmt::join(after, " and "));
}

std::string describe_proximity(const Proximity& proximity) {
    using enum Proximity::Accessor;
    if (proximity.accessor == after_failure) return "accessed only after the failure";
    return fmt::format("accessed by {} {} event{} before the failure",
                       proximity.accessor == failing_process ? "the failing process" : "another process",
                       proximity.events_before_failure, proximity.events_before_failure == 1 ? "" : "s");
}

std::string describe_settings(const InputGroup& group) {
    const SetupDifference& first = group.settings.front();
    if (group.name.empty()) return fmt::format("{}: {}, then {}", first.what, first.left, first.right);
    const auto get_name = [](const SetupDifference& variable) {
        return variable.what.substr(variable_prefix.size());
    };
    return fmt::format("{}: {}", group.name,
                       fmt::join(group.settings | std::views::transform(get_name), ", "));
}

std::string describe_group(const InputGroup& group, const InputComparison& inputs) {
    if (group.files.empty()) return describe_settings(group);
    const PathDifference& nearest = group.files.front();
    const std::string path = to_relative_path(nearest.after.path, inputs.after);
    if (group.name.empty()) {
        const std::string old_path = to_relative_path(nearest.before.path, inputs.before);
        return fmt::format("{}{}: {}", path, old_path == path ? "" : " (was " + old_path + ")",
                           describe_path_change(nearest));
    }
    const size_t count = group.files.size();
    return fmt::format("{}, {} {}{}", group.name, count, count == 1 ? "file" : "files",
                       group.is_package ? describe_version_change(group) : "");
}

ReportSection make_group_section(RichText title, const InputComparison& inputs, InputRole role) {
    ReportSection section{.title = std::move(title)};
    const bool shows_proximity = role != InputRole::per_job && !inputs.get_failed_run().has_passed();
    for (const InputGroup& group : inputs.groups) {
        if (group.role != role) continue;
        std::string line = describe_group(group, inputs);
        if (shows_proximity && !group.files.empty()) line += "; " + describe_proximity(group.proximity);
        section.lines.push_back({std::move(line)});
    }
    return section;
}

ReportSection make_package_files_section(const InputGroup& package, const InputComparison& inputs) {
    ReportSection section{.title = "Files of " + mark_literal(package.name), .files_only = true};
    for (const PathDifference& file : package.files)
        section.lines.push_back(
            {to_relative_path(file.after.path, inputs.after) + ": " + describe_path_change(file)});
    return section;
}

// Runners of one pool differ in kernel and CPU, so those alone do not rule out a flaky command.
bool has_explaining_input(const InputComparison& inputs) {
    return std::ranges::any_of(inputs.groups, [](const InputGroup& group) {
        return group.role != InputRole::per_job && group.rank != InputGroup::Rank::machine;
    });
}

ReportSection make_analyze_section(const InputProfile& run) {
    const bool uses_network = !run.peers.empty();
    return {.title = "No input explains the failure, so the command may be flaky. To find out",
            .lines = {{fmt::format("reprise analyze {}-- {}", uses_network ? "--network host " : "",
                                   shell_join(run.setup.command))}}};
}

}  // namespace

void add_input_sections(Report& report, const InputComparison& inputs, const RichText& subject) {
    const auto add_section = [&report](ReportSection section) {
        if (!section.lines.empty()) report.sections.push_back(std::move(section));
    };
    const InputProfile& failed_run = inputs.get_failed_run();
    add_section(make_group_section("Shown to cause the first divergence", inputs, InputRole::cause));
    add_section(make_group_section(
        subject + (failed_run.has_passed() ? " (candidates)" : " (candidates, nearest to the failure first)"),
        inputs, InputRole::candidate));
    if (!inputs.groups.empty() && inputs.groups.front().is_package)
        add_section(make_package_files_section(inputs.groups.front(), inputs));
    const bool is_explained = report.divergence_event != 0 || has_explaining_input(inputs);
    if (!is_explained && inputs.before.has_passed() != inputs.after.has_passed())
        add_section(make_analyze_section(failed_run));

    ReportSection peers{.title = "Network peers, whose replies are not compared"};
    for (const std::string& peer : failed_run.peers) peers.lines.push_back({peer});
    add_section(std::move(peers));
    add_section(make_group_section("Different in every job", inputs, InputRole::per_job));
}

Report make_unaligned_report(const InputComparison& inputs) {
    const auto describe_outcome = [](const InputProfile& run) {
        return fmt::format("{} ({})", run.has_passed() ? "passed" : "failed",
                           format_exit_reason(run.ending, run.status));
    };
    const bool has_differences = has_explaining_input(inputs);
    Report report{.tone = has_differences ? Report::Tone::bad : Report::Tone::neutral,
                  .verdict = has_differences ? "The runs had different inputs."
                                             : "No file, variable or option differs.",
                  .command = inputs.after.setup.command,
                  .headline = fmt::format("Run 1 {}, and run 2 {}.", describe_outcome(inputs.before),
                                          describe_outcome(inputs.after))};
    const InputProfile& failed_run = inputs.get_failed_run();
    if (!failed_run.has_passed() && !failed_run.failure.ancestry.empty())
        report.details.push_back("The failing process is " +
                                 format_process_name(failed_run.failure.ancestry.front()) + ".");
    report.details.emplace_back("Their events cannot be aligned, so their inputs were compared.");
    add_input_sections(report, inputs, "Inputs that differ");
    if (has_differences && inputs.before.has_passed() != inputs.after.has_passed())
        report.advice =
            "None is shown to be the cause. To confirm one, restore it and run the command again.";
    return report;
}

Report make_aligned_report(Comparison comparison, const InputComparison& inputs) {
    // The ranked inputs replace these.
    comparison.other_changes.clear();
    comparison.setup_differences.clear();
    Report report = make_report(comparison);
    if (comparison.has_diverged() && comparison.causes.front().file)
        report.advice = "The file changed between the invocations. Restore it, or pin its version.";
    add_input_sections(report, inputs, "Other inputs that differ");
    return report;
}

}  // namespace reprise
