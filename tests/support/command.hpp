// Runs the built `reprise`, or a native command, as a user would.
//
//     const CommandResult result = run_reprise({"run", "--", "cat"}, {.cwd = directory.path(), .input =
//     "hi"});
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <ostream>
#include <string>
#include <thread>
#include <vector>

#include "tests/support/scratch_directory.hpp"

namespace reprise {

class ProcessSession;

using Arguments = std::vector<std::string>;

inline Arguments operator+(Arguments first, const Arguments& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

// Gives separate invocations the same clock. It is in the future, so no host file is newer.
constexpr const char* fixed_epoch_flag = "--epoch=2130-06-12T12:00:00Z";

// Follows the stderr of a command that failed under virtual timing.
inline const std::string timing_hint_line =
    "reprise: hint: timing was virtual; if the command depends on elapsed time, try --timing real\n";

struct CommandSetup {
    std::string cwd;          // a new, empty directory if not given
    std::string input;        // the start of stdin
    bool keep_input = false;  // finish() leaves stdin open, like a terminal that nobody types at
    bool lockdown = false;    // under fixtures/lockdown.c, which turns root into user 65534

    // NAME=VALUE, on top of PATH, USER, LANG and TZ, and a HOME and a REPRISE_STATE_DIR of the command's own.
    std::vector<std::string> environment;

    // Guards against hangs: on expiry the command is killed and an Error fails the test.
    std::chrono::seconds timeout{120};
};

struct CommandResult {
    std::string out;
    std::string err;
    int status = 0;  // as a shell gives it: the exit code, or 128 plus the signal
};

// For doctest's INFO and CAPTURE.
std::ostream& operator<<(std::ostream& stream, const CommandResult& result);

// A command whose stdin is an open pipe. Nothing that it started outlives this object.
class RunningCommand {
public:
    explicit RunningCommand(Arguments command, const CommandSetup& setup = {});
    ~RunningCommand();

    pid_t get_pid() const;
    void write(std::string_view bytes);
    void close_input();
    void send_signal(int signal);

    // Wait until the stream so far holds `text`, and return all of it. They throw if it ends first.
    const std::string& wait_for_stdout(std::string_view text);
    const std::string& wait_for_stderr(std::string_view text);

    // Closes stdin, unless the caller keeps it open, and waits for the command and the end of its output.
    CommandResult finish();

private:
    std::chrono::nanoseconds get_remaining_time() const;
    void enqueue(std::function<void()> step);
    bool read_more();
    void wait_for_text(const std::string& stream, std::string_view text);

    ScratchDirectory scratch_directory_;
    std::string description_;
    bool keep_input_;
    std::chrono::steady_clock::time_point deadline_;
    CommandResult result_;
    std::unique_ptr<ProcessSession> session_;
    std::jthread input_thread_;
};

// Prepends the path of a world-executable `reprise` to `arguments`.
Arguments make_reprise_command(Arguments arguments);

CommandResult run_reprise(Arguments arguments, const CommandSetup& setup = {});
CommandResult run_native(Arguments command, const CommandSetup& setup = {});

inline bool contains(std::string_view text, std::string_view part) { return text.contains(part); }

}  // namespace reprise
