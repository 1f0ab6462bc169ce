// reprise record: saves a complete run in one file.
#include <filesystem>

#include "base/text.hpp"
#include "cli/arguments/default_epoch.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/job_reporter.hpp"
#include "cli/commands/recording_library_commands.hpp"
#include "cli/output/exit_status.hpp"
#include "cli/output/replay_verdict.hpp"
#include "cli/output/report_files.hpp"
#include "cli/run/single_run.hpp"
#include "replay/recording/atomic_file.hpp"
#include "replay/recording/library.hpp"
#include "replay/recording/recorder.hpp"

namespace reprise {
namespace {

enum class KeepPolicy : uint8_t { always, on_failure };

struct RecordFlags {
    SingleRunFlags single;
    JobFlags job;
    std::optional<std::string> output;
    std::optional<std::string> data_directory;
    bool verify = false;
    KeepPolicy keep = KeepPolicy::always;
};

// Discards the output, which was already shown while recording.
class NullObserver : public RunObserver {
public:
    Subscriptions get_subscriptions() const override { return {}; }
};

// Returns the exit status, or nullopt if the replay matched.
std::optional<int> check_replay(const AtomicFile& draft, const std::string& path) {
    const Recording recording(draft.get_proc_path(), UINT64_MAX);
    NullObserver reader;
    const ReplayResult replayed = replay(recording, {}, reader);
    if (replayed.is_complete) {
        print_replay_match();
        return std::nullopt;
    }
    if (replayed.divergence) {
        print_replay_divergence(*replayed.divergence, path);
        return exit_status::divergence;
    }
    print_message("the replay was stopped, so there is no verdict");
    return get_no_verdict_status(replayed.result);
}

int record(const RecordFlags& flags) {
    SingleRun single(flags.single, RunPurpose::record);
    std::string path = flags.output.value_or("");
    std::vector<std::string> replay_arguments{"reprise", "replay", path};
    if (!flags.output) {
        const RecordingLibrary library(flags.data_directory);
        path = library.get_path(replay_arguments.back() = library.create_id());
        if (flags.data_directory)
            replay_arguments.insert(replay_arguments.end(), {"--data-dir", *flags.data_directory});
    }
    claim_report_file(single.get_options(), flags.output ? "-o" : "--data-dir", path);
    JobReporter job_reporter(flags.job, flags.single, single.get_options());
    const AtomicFile draft(path);
    Recorder recorder(draft.fd(), path, single.get_options());

    StandardInput input(STDIN_FILENO, true);
    std::vector<RunObserver*> observers = job_reporter.get_observers();
    observers.insert(observers.begin(), &recorder);
    const RunResult result = single.run(input, std::move(observers));
    const bool is_kept = flags.keep == KeepPolicy::always || get_exit_status(result) != 0;
    if (is_kept || flags.verify || job_reporter.needs_recording()) {
        for (const std::string& lost : recorder.finish(result, input))
            print_message(fmt::format(
                "{} could not be recorded as the guest read it; a replay may diverge where it is used",
                lost));
    }
    if (is_kept) draft.commit();
    const int status = single.finish(result);

    const std::optional<int> mismatch =
        flags.verify && !result.interrupted_after ? check_replay(draft, path) : std::nullopt;
    if (mismatch && !is_kept) draft.commit();
    if (mismatch || (is_kept && (status != 0 || !flags.output)))
        print_message(fmt::format("recorded; to replay it: {}", shell_join(replay_arguments)));
    if (!is_kept && !mismatch && std::filesystem::is_regular_file(path))
        print_message(fmt::format(
            "the command succeeded, so no recording was written; {} is from an earlier run", path));
    job_reporter.finish(result, draft.get_proc_path(), path);
    wait_for_file_times(single.get_options(), result);
    return mismatch.value_or(status);
}

int record_start_command(const std::vector<std::string>& arguments) {
    CommandLine command_line(
        "reprise record", "-- CMD [ARG...]",
        "Runs a command and records the run in one self-contained file, for `reprise replay`.\n"
        "The file contains everything that the command read, including secrets.\n"
        "`reprise record list`, `rm ID` and `clean` manage the recordings made without -o.",
        {"reprise record -o failure.tar.zst --keep on-failure -- make test",
         "reprise record --verify -- ./script.sh"});
    RecordFlags flags;
    command_line.begin_group("Recording");
    command_line.add_path_option("-o,--output", "FILE", flags.output,
                                 "Write the recording to FILE instead of the data directory");
    add_data_directory_option(command_line, flags.data_directory);
    command_line.add_flag("--verify", flags.verify, "Replay the recording immediately and compare the runs");
    command_line.add_choice("--keep", {"always", "on-failure"}, flags.keep,
                            "When to keep the recording (default always)");
    add_job_flags(command_line, flags.job);
    command_line.begin_group("Options");
    add_single_run_flags(command_line, flags.single);
    std::optional<std::vector<std::string>> command = command_line.parse_command(arguments);
    if (!command) return 0;
    flags.single.run.command = std::move(*command);
    return record(flags);
}

}  // namespace

int record_command(const std::vector<std::string>& arguments) {
    // --data-dir and --log-file may precede the action.
    size_t index = 0;
    while (index < arguments.size() &&
           (arguments[index].starts_with("--data-dir") || arguments[index].starts_with("--log-file")))
        index += arguments[index].contains('=') ? 1U : 2U;
    if (index >= arguments.size()) return record_start_command(arguments);

    std::vector<std::string> rest = arguments;
    rest.erase(rest.begin() + static_cast<ptrdiff_t>(index));
    const std::string& action = arguments[index];
    if (action == "list") return record_list_command(rest);
    if (action == "rm") return record_rm_command(rest);
    if (action == "clean") return record_clean_command(rest);
    return record_start_command(action == "start" ? rest : arguments);
}

}  // namespace reprise
