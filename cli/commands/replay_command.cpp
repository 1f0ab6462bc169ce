// reprise replay: a recording, run again.
#include <sys/wait.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/arguments/time_arguments.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/debug_session.hpp"
#include "cli/commands/recording_library_commands.hpp"
#include "cli/output/debug_hint.hpp"
#include "cli/output/exit_status.hpp"
#include "cli/output/guest_output.hpp"
#include "cli/output/replay_verdict.hpp"
#include "cli/output/report_files.hpp"
#include "cli/run/stack_printer.hpp"
#include "replay/debug/debug_target.hpp"
#include "replay/recording/extraction.hpp"
#include "replay/recording/library.hpp"

namespace reprise {
namespace {

struct ReplayFlags {
    ReplayOptions options;
    std::optional<std::string> data_directory;
    std::optional<std::string> log_file;
    std::optional<std::string> extract_directory;
    std::optional<uint64_t> unpack_bytes;
    DebugFlags debug;
};

// Stacks that were not requested are printed after the output, with the reason.
class ReplayOutput : public OutputForwarder {
public:
    ReplayOutput(std::string file, const std::set<uint64_t>& events)
        : file_(std::move(file)), requested_events_(events), printer_(events) {}

    void on_stack(const Event& event, const Stack& stack) override {
        if (requested_events_.contains(event.index)) {
            printer_.on_stack(event, stack);
            return print_message(format_debug_hint(file_, event.index));
        }
        const auto status = static_cast<int>(event.args[0]);
        const bool is_crash = event.call == call_exited && WIFSIGNALED(status);
        unrequested_stacks_.emplace_back(
            event.index,
            is_crash ? fmt::format("process {} was killed by {} at event {}{}", value(event.thread),
                                   get_signal_name(WTERMSIG(status)), event.index, format_frame_lines(stack))
                     : "the recorded run was terminated after " + format_event_stack(event, stack));
    }

    void print_stacks(uint64_t events_in_run) const {
        for (const auto& [event, text] : unrequested_stacks_)
            print_message(text + "\n" + format_debug_hint(file_, event));
        printer_.print_missed_events(events_in_run);
    }

private:
    const std::string file_;
    const std::set<uint64_t>& requested_events_;
    StackPrinter printer_;
    std::vector<std::pair<uint64_t, std::string>> unrequested_stacks_;  // with their events
};

std::string find_recording(const std::vector<std::string>& operands, const ReplayFlags& flags) {
    if (operands.size() > 1) fail("replay takes at most one recording; see `reprise replay --help`");
    std::string name = operands.empty() ? "" : operands[0];
    if (name.contains('/') || ::access(name.c_str(), F_OK) == 0) return name;
    const RecordingLibrary library(flags.data_directory);
    if (!operands.empty() && !library.contains(name))
        fail("there is no file {}, and no recording of that ID in {}", name, library.directory());
    const std::vector<std::string> ids = operands.empty() ? library.list_ids() : operands;
    if (ids.empty()) fail("there is no recording in {}; make one with `reprise record`", library.directory());
    return library.get_path(ids.back());
}

void extract_files(const Recording& recording, const ReplayResult& replayed, const std::string& directory) {
    const auto [file_count, incomplete_paths] =
        extract_written_files(recording, replayed.result.event_count, replayed.written_files, directory);
    for (const std::string& path : incomplete_paths)
        print_message(
            fmt::format("the recording lacks the earlier content of {}, which has zeros where the guest "
                        "neither read nor wrote",
                        path));
    print_message(
        fmt::format("extracted {} file{} to {}", file_count, file_count == 1 ? "" : "s", directory));
}

void check_flags(const std::string& file, const ReplayFlags& flags) {
    const DebugFlags& debug = flags.debug;
    if (debug.is_debugging()) {
        if (flags.log_file || flags.options.timeout || !flags.options.stack_events.empty() ||
            flags.extract_directory || debug.core_path)
            fail(
                "--log-file, --timeout, --stacktrace-event, --extract and --core do not apply to --gdb or "
                "--gdbserver");
    } else if (debug.process && !debug.core_path) {
        fail("--process needs --gdb, --gdbserver or --core");
    } else if (debug.event && !debug.core_path && !flags.extract_directory) {
        fail("--goto needs --gdb, --gdbserver, --core or --extract");
    }
    refuse_to_overwrite(file, "--log-file", flags.log_file);
    refuse_to_overwrite(file, "--core", debug.core_path);
    if (debug.core_path) check_output_file("--core", *debug.core_path);
    if (flags.extract_directory) check_output_directory("--extract", *flags.extract_directory);
}

int replay_file(const std::string& file, ReplayFlags flags) {
    check_flags(file, flags);
    const uint64_t max_unpacked_bytes = flags.unpack_bytes.value_or(get_default_unpack_bound(file));
    if (flags.debug.is_debugging()) return debug_recording(file, max_unpacked_bytes, flags.debug);
    const Recording recording(file, max_unpacked_bytes);
    if (flags.debug.event) check_goto_event(recording, *flags.debug.event);
    const std::optional<DebugTarget> core_target = find_core_target(recording, flags.debug);
    if (flags.log_file) replace_file(*flags.log_file, read_file(recording.get_stream_path(entry::log)));

    flags.options.last_event = flags.debug.event;
    ReplayOutput reader(file, flags.options.stack_events);
    const ReplayResult replayed = replay(recording, flags.options, reader);
    reader.print_stacks(replayed.result.event_count);
    const bool is_at_goto = flags.debug.event && replayed.result.event_count >= flags.debug.event;
    if (!is_at_goto) print_exit_messages(replayed.result);
    if (replayed.divergence) {
        print_replay_divergence(*replayed.divergence, file);
        return exit_status::divergence;
    }
    if (is_at_goto || replayed.is_complete) {
        if (flags.extract_directory) extract_files(recording, replayed, *flags.extract_directory);
        if (core_target) dump_recorded_core(recording, max_unpacked_bytes, *core_target, flags.debug);
    }
    return is_at_goto ? 0 : get_exit_status(replayed.result);
}

}  // namespace

int replay_command(const std::vector<std::string>& arguments) {
    CommandLine command_line("reprise replay", "[ID | FILE] [-- GDB_ARG...]",
                             "Replays a recording, by default the latest, and checks each event against it.\n"
                             "It changes no host file and sends nothing to the network.",
                             {"reprise replay failure.tar.zst", "reprise replay --stacktrace-event 412",
                              "reprise replay --gdb failure.tar.zst"});
    ReplayFlags flags;
    add_data_directory_option(command_line, flags.data_directory);
    add_stack_event_option(command_line, flags.options.stack_events);
    command_line.add_path_option("--log-file", "FILE", flags.log_file,
                                 "Write the recorded events, for `reprise log-diff`");
    command_line.add_option(
        "--timeout", "SECONDS",
        [&](const std::string& text) { flags.options.timeout = parse_seconds(text, "--timeout"); },
        "Wall-clock timeout of the replay; exits 124");
    command_line.add_number_option("--unpack-bytes", flags.unpack_bytes,
                                   "Maximum unpacked size (default 1 GiB plus 100 times the file size)");
    command_line.add_ignored_flag("--autopilot",
                                  "Ignored, for Hermit compatibility: a replay always runs to completion");
    command_line.add_path_option("--extract", "DIR", flags.extract_directory,
                                 "Copy the files that the guest wrote into DIR, under their absolute paths");
    add_debug_options(command_line, flags.debug);
    auto operands = command_line.parse(arguments);
    if (const auto separator = std::ranges::find(arguments, "--");
        operands && flags.debug.starts_gdb && separator != arguments.end()) {
        flags.debug.gdb_arguments.assign(separator + 1, arguments.end());
        operands->resize(operands->size() - flags.debug.gdb_arguments.size());
    }
    return operands ? replay_file(find_recording(*operands, flags), flags) : 0;
}

}  // namespace reprise
