// reprise log-diff: compares two saved runs by their events or by their inputs, or prints one log.
#include <algorithm>

#include "base/files.hpp"
#include "cli/arguments/command_line.hpp"
#include "cli/commands/commands.hpp"
#include "cli/output/exit_status.hpp"
#include "cli/output/report_files.hpp"
#include "cli/report/comparison_json.hpp"
#include "cli/report/comparison_report.hpp"
#include "cli/report/input_report.hpp"
#include "cli/report/log_listing.hpp"
#include "replay/baseline/per_job_inputs.hpp"
#include "replay/baseline/saved_run.hpp"
#include "replay/explain/setup_differences.hpp"

namespace reprise {
namespace {

constexpr int logs_equal = 0;
constexpr int logs_differ = 1;
constexpr int log_unreadable = 2;

struct LogDiffFlags {
    std::optional<std::string> json;
    std::optional<std::string> report;
};

void write_result_files(const LogDiffFlags& flags, const Report& report, const std::string& json) {
    if (flags.json) replace_file(*flags.json, json);
    if (flags.report) save_report(report, *flags.report);
}

// Whether the first divergence says more than that the runs were started differently.
bool are_events_aligned(const Comparison& comparison, const InputComparison& inputs) {
    if (!comparison.has_diverged()) return true;
    const Cause& cause = comparison.causes.front();
    if (cause.file &&
        find_per_job_file_group(cause.file->path, cause.file->change, inputs.after.setup.directory))
        return false;
    return cause.input != Cause::Input::setup;
}

// Separate invocations under real timing differ at some clock read, whatever their inputs.
void attribute_to_real_timing(Comparison& comparison) {
    if (!comparison.has_diverged() || get_timing(comparison.runs[1].setup) != Timing::real) return;
    const Cause& cause = comparison.causes.front();
    if (cause.input != Cause::Input::none || (cause.file && cause.evidence == Cause::Evidence::direct))
        return;
    comparison.verdict = Verdict::diverged;
    comparison.causes = {
        {.kind = Cause::Kind::external_input, .input = Cause::Input::setup, .source = "real timing"}};
}

struct LogDiffResult {
    Report report;
    std::string json;
    int status = logs_differ;
};

// A baseline has no events, so there is no verdict.
LogDiffResult compare_with_baseline(SavedRun& first, SavedRun& second) {
    const InputComparison inputs = compare_inputs(first.read_profile(), second.read_profile());
    const auto summarize = [](const InputProfile& run) {
        return RunSummary{.setup = run.setup, .end = {.ending = run.ending, .status = run.status}};
    };
    const Comparison comparison{
        .runs = {summarize(inputs.before), summarize(inputs.after)},
        .setup_differences = find_setup_differences(inputs.before.setup, inputs.after.setup)};
    const bool is_equal = inputs.before.has_passed() == inputs.after.has_passed() &&
                          std::ranges::all_of(inputs.groups, [](const auto& group) {
                              return group.role == InputRole::per_job;
                          });
    return {make_unaligned_report(inputs), format_comparison_json(comparison, &inputs),
            is_equal ? logs_equal : logs_differ};
}

LogDiffResult compare_saved_runs(SavedRun first, SavedRun second) {
    const std::optional<std::string>& first_log = first.get_log_path();
    const std::optional<std::string>& second_log = second.get_log_path();
    if (!first_log || !second_log) return compare_with_baseline(first, second);

    Comparison comparison = compare_logs(*first_log, *second_log);
    if (comparison.verdict == Verdict::matched) {
        const InputComparison no_differences;
        return {make_report(comparison), format_comparison_json(comparison, &no_differences), logs_equal};
    }
    attribute_to_real_timing(comparison);
    const InputComparison inputs =
        compare_inputs(first.read_profile(), second.read_profile(),
                       comparison.has_diverged() ? comparison.causes.front().file : std::nullopt);
    return {are_events_aligned(comparison, inputs) ? make_aligned_report(comparison, inputs)
                                                   : make_unaligned_report(inputs),
            format_comparison_json(comparison, &inputs)};
}

int diff_logs(const std::string& first_file, const std::string& second_file, const LogDiffFlags& flags) {
    for (const std::string& file : {first_file, second_file}) refuse_to_overwrite(file, "--json", flags.json);
    LogDiffResult result;
    try {
        result = compare_saved_runs(SavedRun(first_file), SavedRun(second_file));
    } catch (const Error& error) {
        print_message(error.what());
        write_result_files(flags, make_no_result_report({}, mark_literal(error.what())),
                           format_no_result_json({}));
        return log_unreadable;
    }
    print_report(result.report);
    write_result_files(flags, result.report, result.json);
    return result.status;
}

int show_log(const std::string& file) {
    try {
        const SavedRun run(file);
        const std::optional<std::string>& log = run.get_log_path();
        if (!log) fail("{} is a baseline, which has no events to print; compare it with another run", file);
        print_log(*log);
        return 0;
    } catch (const Error& error) {
        print_message(error.what());
        return log_unreadable;
    }
}

}  // namespace

int log_diff_command(const std::vector<std::string>& arguments) {
    CommandLine command_line(
        "reprise log-diff", "A [B]",
        "Compares two runs and explains a difference, or prints one run's events.\n"
        "Each is a log, a recording or a baseline.\n"
        "Exits 0 if they are equal, 1 if they differ and 2 if one cannot be read.",
        {"reprise run --log-file today.log -- make test", "reprise log-diff yesterday.log today.log"});
    LogDiffFlags flags;
    command_line.add_path_option("--json", "FILE", flags.json, "Write the verdict and its causes as JSON");
    add_report_option(command_line, flags.report);
    const std::optional<std::vector<std::string>> logs = command_line.parse(arguments);
    if (!logs) return 0;
    if (logs->size() == 2) return diff_logs(logs->front(), logs->back(), flags);
    if (logs->size() != 1)
        fail("log-diff takes two logs to compare, or one to print; see `reprise log-diff --help`");
    if (flags.json || flags.report) fail("--json and --report require two logs to compare");
    return show_log(logs->front());
}

}  // namespace reprise
