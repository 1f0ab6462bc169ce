// The entry to `reprise`: finds the subcommand, and turns its errors into a message and a status.
#include <fcntl.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/error.hpp"
#include "cli/arguments/hermit_flags.hpp"
#include "cli/commands/commands.hpp"
#include "cli/output/exit_status.hpp"
#include "cli/output/guest_output.hpp"

namespace reprise {
namespace {

struct Subcommand {
    std::string_view name;
    std::string_view summary;
    int (*main)(const std::vector<std::string>& arguments);
};

constexpr std::array subcommands{
    Subcommand{"run", "Run a command deterministically; with --verify, twice, and compare", run_command},
    Subcommand{"analyze", "Find a failing run of a flaky command and report its cause", analyze_command},
    Subcommand{"record", "Run a command and record the run in one file", record_command},
    Subcommand{"replay", "Replay a recording, on this or another machine", replay_command},
    Subcommand{"log-diff", "Compare two logs or recordings, or print the events of one", log_diff_command},
};

std::string format_overview() {
    std::string text =
        "Reprise makes a program's run a function of its inputs.\n\n"
        "Usage: reprise COMMAND [options] ...\n\nCommands:\n";
    for (const Subcommand& command : subcommands)
        text += fmt::format("  {:<10}{}\n", command.name, command.summary);
    return text +
           "\nOptions:\n"
           "  -h,--help     Print this help; `reprise COMMAND --help` lists a command's options\n"
           "  -V,--version  Print the version\n"
           "\nExample:\n"
           "  reprise run -- sh -c 'date; echo $$'\n";
}

// Returns the number of arguments before the subcommand: scripts written for Hermit put --log-file there.
size_t count_leading_options(const std::vector<std::string>& arguments) {
    if (!arguments.empty() && arguments[0] == "--log-file") return 2;
    return !arguments.empty() && arguments[0].starts_with("--log-file=") ? 1 : 0;
}

int dispatch(std::vector<std::string> arguments) {
    const size_t index = count_leading_options(arguments);
    if (index >= arguments.size()) fail("no subcommand given; see `reprise --help`");
    const std::string name = arguments[index];
    arguments.erase(arguments.begin() + static_cast<ptrdiff_t>(index));

    const auto* command = std::ranges::find(subcommands, name, &Subcommand::name);
    if (command != subcommands.end()) return command->main(arguments);
    if (name == "help" && !arguments.empty()) return dispatch({arguments[0], "--help"});
    if (name == "--help" || name == "-h" || name == "help") {
        print_to(Stream::out, format_overview());
    } else if (name == "--version" || name == "-V") {
        print_to(Stream::out, "reprise " REPRISE_VERSION "\n");
    } else if (name.starts_with('-')) {
        reject_option(name.substr(0, name.find('=')), "reprise");
    } else {
        fail("unknown subcommand '{}'; see `reprise --help`", name);
    }
    return 0;
}

// Otherwise the first file that Reprise opens would receive the guest's output.
void open_missing_standard_streams() {
    for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
        if (::fcntl(fd, F_GETFD) < 0 && ::open("/dev/null", O_RDWR) < 0) fail_errno("cannot open /dev/null");
}

}  // namespace
}  // namespace reprise

int main(int argc, char** argv) {
    // A closed pipe or RLIMIT_FSIZE must make write() fail, not kill Reprise.
    std::signal(SIGPIPE, SIG_IGN);
    std::signal(SIGXFSZ, SIG_IGN);
    // A caller may have left it ignored, and then children could not be waited for.
    std::signal(SIGCHLD, SIG_DFL);
    try {
        reprise::open_missing_standard_streams();
        return reprise::dispatch({argv + std::min(argc, 1), argv + argc});
    } catch (const std::exception& error) {
        reprise::print_message(error.what());
        return reprise::exit_status::internal_error;
    }
}
