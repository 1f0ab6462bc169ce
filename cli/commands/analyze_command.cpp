// reprise analyze: reproduces a rare failure and reports what it depends on.
#include <fmt/ranges.h>

#include <ranges>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/commands/analyze_flags.hpp"
#include "cli/commands/commands.hpp"
#include "cli/output/exit_status.hpp"
#include "cli/output/report_files.hpp"
#include "cli/output/undo_messages.hpp"
#include "cli/report/analysis_report.hpp"
#include "cli/report/formatting.hpp"
#include "cli/report/progress.hpp"
#include "cli/run/reproduce.hpp"
#include "cli/run/snapshots.hpp"
#include "replay/analyze/suite.hpp"

namespace reprise {
namespace {

RunOptions make_baseline_options(RunFlags flags, const AnalyzeFlags& analyze_flags) {
    if (flags.summary || flags.summary_json || flags.host_input_log || !flags.stack_events.empty())
        fail(
            "--summary, --summary-json, --host-input-log and --stacktrace-event apply to a single run; "
            "add them to the reproduction command that `reprise analyze` prints");
    if (!needs_fresh_entropy(flags)) flags.seeds.seed = 0;
    flags.seeds.chaos = false;
    flags.seeds.tests.clear();  // the TrialRunner selects them
    std::erase_if(flags.seeds.varied, [](const auto& each) { return !each.second; });
    RunOptions options = make_run_options(flags, RunPurpose::analyze);
    claim_report_file(options, "--json", analyze_flags.json);
    claim_report_file(options, "--report", analyze_flags.report);
    return options;
}

std::string format_last_lines(const Trial& trial) {
    std::string text;
    for (const std::string& line : trial.last_lines | std::views::join) text += "\n| " + line;
    return text;
}

// One invocation. It saves each finding as soon as there is one, so that no way of ending loses it.
class AnalyzeSession {
public:
    AnalyzeSession(std::span<const std::string> arguments, const RunFlags& run_flags,
                   const AnalyzeFlags& flags)
        : run_flags_(run_flags),
          flags_(flags),
          target_(make_failure_target(run_flags, flags)),
          search_(make_search_options(run_flags, flags)),
          baseline_options_(make_baseline_options(run_flags, flags)),
          context_{baseline_options_, search_, target_,
                   [this, arguments](const Finding& finding) {
                       return make_repro_command(arguments, run_flags_, baseline_options_, finding);
                   },
                   list_assigned_variables(run_flags)} {
        search_.on_stage = std::bind_front(&AnalyzeSession::begin_stage, this);
        search_.on_failure = std::bind_front(&AnalyzeSession::announce_failure, this);
    }

    int run() {
        if (needs_placeholder(flags_.json)) replace_file(*flags_.json, format_unfinished_analysis_json());
        if (needs_placeholder(flags_.report))
            save_report(make_no_result_report(run_flags_.command, "The analysis did not complete."),
                        *flags_.report);
        const Snapshots snapshots(run_flags_.snapshots, baseline_options_);
        if (baseline_options_.has_external_access())
            print_message("every run sends the command's network requests; only file changes are undone");
        if (baseline_options_.entropy_key)
            print_message(
                "entropy is fresh and is not varied; `--vary entropy` searches it, with predictable seeds");

        const std::optional<int> stop_status = search();
        if (stop_status && !has_finding()) return *stop_status;
        if (!analysis_.has_baseline) return report_missing_baseline();
        if (has_finding())
            tell_withheld_variables(get_main_finding(analysis_).failure.result, baseline_options_);
        const Report report = make_report(analysis_, context_);
        print_report(report);
        if (flags_.json) replace_file(*flags_.json, format_analysis_json(analysis_, context_));
        if (flags_.report) save_report(report, *flags_.report);
        return stop_status.value_or(has_finding() ? exit_status::divergence : 0);
    }

private:
    using Clock = TrialContext::Clock;

    bool has_finding() const { return get_main_finding(analysis_).verdict != Finding::Verdict::none_failed; }

    // Returns the exit status if a signal or a refused run stopped it.
    std::optional<int> search() {
        using enum AnalysisContext::Progress;
        StandardInput input(STDIN_FILENO, true);
        TrialContext shared{.input = &input, .on_run = std::bind_front(&AnalyzeSession::begin_run, this)};
        if (flags_.time_limit) shared.deadline = start_time_ + *flags_.time_limit;
        shared.max_slowdown = flags_.max_slowdown.value_or(shared.max_slowdown);
        TrialRunner trials(baseline_options_, run_flags_.seeds.tests, target_, shared);
        std::optional<RunResult> stopped_run;
        try {
            (target_.junit_pattern ? analyze_suite : analyze)(trials, search_, analysis_);
            context_.progress = complete;
        } catch (const TimeLimitReached&) {
            context_.progress = time_limit_reached;
        } catch (TrialsStopped& stop) {
            context_.progress = stopped;
            stopped_run = std::move(stop.result);
        }
        progress_.stop();
        context_.run_count = shared.run_count;
        std::vector<UndoConflict> conflicts;
        conflicts.reserve(shared.undo_conflicts.size());
        for (const auto& [path, reason] : shared.undo_conflicts) conflicts.push_back({path, reason});
        if (stopped_run) print_exit_messages(*stopped_run);
        print_undo_conflicts(conflicts);
        if (!stopped_run) return std::nullopt;
        print_message(fmt::format("the analysis stopped at run {}: {}", shared.run_count, stage_));
        return get_no_verdict_status(*stopped_run);
    }

    int report_missing_baseline() const {
        if (context_.progress == AnalysisContext::Progress::time_limit_reached) {
            print_message("--time-limit: the baseline run did not end in time, so there is no result");
            return exit_status::timeout;
        }
        const Trial& baseline = analysis_.finding.failure;
        fail("--junit: the baseline run ({}) wrote no test results to {}{}",
             format_exit_reason(baseline.result.exit_reason, baseline.result.status),
             target_.junit_pattern.value_or(""), format_last_lines(baseline));
    }

    RunObserver* begin_run(uint64_t run_number) {
        constexpr std::chrono::seconds log_interval{10};
        context_.run_count = run_number;
        report_files_.hold_open(baseline_options_);
        const std::string status = fmt::format("run {}, {}", run_number, stage_);
        progress_.set_stage(escape_line(status));
        if (const Clock::time_point now = Clock::now();
            !progress_.is_enabled() && now >= last_log_time_ + log_interval) {
            last_log_time_ = now;
            print_message(fmt::format("{} s: {}", (now - start_time_) / std::chrono::seconds(1), status));
        }
        return &progress_;
    }

    void begin_stage(const std::string& stage) {
        stage_ = stage;
        if (has_finding()) save_progress();
    }

    void announce_failure(const Finding& finding, const std::string& test) {
        save_progress();
        const RunResult& result = finding.failure.result;
        const std::string run_name = finding.baseline_fails
                                         ? "the baseline run"
                                         : fmt::format("seed {}", finding.failing_seed.value_or(0));
        const std::string outcome = !test.empty() ? fmt::format("{} fails in {}", test, run_name)
                                    : target_.output_path
                                        ? fmt::format("the output of {} differs", run_name)
                                        : fmt::format("{} fails ({})", run_name,
                                                      format_exit_reason(result.exit_reason, result.status));
        progress_.clear();
        print_message(fmt::format(
            "{}; to reproduce:\n{}{}", outcome, posix_shell_join(context_.make_repro_command(finding)),
            finding.verdict == Finding::Verdict::all_failed
                ? format_last_lines(finding.failure) + "\nlooking for a seed that passes"
                : ""));
    }

    // A stream would get every version, so it gets only the last.
    void save_progress() {
        report_files_.hold_open(baseline_options_);
        if (needs_placeholder(flags_.json))
            replace_file(*flags_.json, format_analysis_json(analysis_, context_));
        if (needs_placeholder(flags_.report)) save_report(make_report(analysis_, context_), *flags_.report);
    }

    const RunFlags& run_flags_;
    const AnalyzeFlags& flags_;
    FailureTarget target_;
    SearchOptions search_;
    RunOptions baseline_options_;
    AnalysisContext context_;
    Analysis analysis_;
    ProgressLine progress_;
    ReportFileGuard report_files_;
    std::string stage_;
    Clock::time_point start_time_ = Clock::now();
    Clock::time_point last_log_time_ = start_time_;
};

}  // namespace

int analyze_command(const std::vector<std::string>& arguments) {
    CommandLine command_line(
        "reprise analyze", "-- CMD [ARG...]",
        "Searches for a failing run, reports the factor that causes it, and prints a command that reproduces "
        "it.",
        {"reprise analyze -- pytest tests/test_pool.py",
         "reprise analyze --vary all --junit out.xml --time-limit 600 -- pytest --junitxml out.xml",
         "reprise analyze --seeds 1..1000 --target-stderr 'Assertion.*failed' --report flake.html -- "
         "./test"});
    AnalyzeFlags flags;
    add_analyze_flags(command_line, flags);
    RunFlags run_flags;
    command_line.begin_group("Options");
    command_line.hide_group("Reports");  // they are refused, with a reason
    add_run_flags(command_line, run_flags);
    std::optional<std::vector<std::string>> command = command_line.parse_command(arguments);
    if (!command) return 0;
    run_flags.command = std::move(*command);
    return AnalyzeSession(arguments, run_flags, flags).run();
}

}  // namespace reprise
