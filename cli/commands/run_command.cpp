// reprise run: one deterministic run, or two with --verify.
#include "cli/arguments/default_epoch.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/verify_command.hpp"
#include "cli/run/single_run.hpp"

namespace reprise {
namespace {

int run_once(const SingleRunFlags& flags) {
    SingleRun single(flags, RunPurpose::run);
    StandardInput input(STDIN_FILENO, false);
    const RunResult result = single.run(input, {});
    const int status = single.finish(result);
    print_repeat_flags(single.get_options(), result);
    wait_for_file_times(single.get_options(), result);
    return status;
}

}  // namespace

int run_command(const std::vector<std::string>& arguments) {
    CommandLine line(
        "reprise run", "-- CMD [ARG...]",
        "Runs a command with deterministic time, entropy, process IDs and thread schedule.",
        {"reprise run -- sh -c 'date; echo $$'", "reprise run --verify --report finding.html -- make test",
         "reprise run --seed 7 -e CC=clang --timeout 600 --limit mem_mb=2048 -- make test"});
    SingleRunFlags flags;
    add_single_run_flags(line, flags);
    VerifyFlags verify_flags;
    add_verify_flags(line, verify_flags);
    std::optional<std::vector<std::string>> command = line.parse_command(arguments);
    if (!command) return 0;
    flags.run.command = std::move(*command);
    return verify_flags.verify ? verify_command(flags, verify_flags) : run_once(flags);
}

}  // namespace reprise
