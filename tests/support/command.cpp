#include "tests/support/command.hpp"

#include <sys/wait.h>

#include <csignal>
#include <ostream>

#include "base/text.hpp"
#include "sandbox/process_session.hpp"
#include "tests/support/fixtures.hpp"

namespace reprise {

RunningCommand::RunningCommand(Arguments command, const CommandSetup& setup)
    : description_(shell_join(command)),
      keep_input_(setup.keep_input),
      deadline_(std::chrono::steady_clock::now() + setup.timeout) {
    Environment environment = base_environment(BaseEnvironment::minimal);
    set_variable(environment, "HOME", scratch_directory_.make_directory("home"));
    set_variable(environment, "REPRISE_STATE_DIR", scratch_directory_ / "state");
    for (const std::string& assignment : setup.environment) assign_variable(environment, assignment);
    if (setup.lockdown) command.insert(command.begin(), get_lockdown_path());

    session_ = std::make_unique<ProcessSession>(SessionOptions{
        .command = std::move(command),
        .environment = std::move(environment),
        .workdir = setup.cwd.empty() ? scratch_directory_.make_directory("work") : setup.cwd,
        .output_bytes = std::nullopt,
    });
    if (!setup.input.empty()) write(setup.input);
}

RunningCommand::~RunningCommand() { session_->kill(); }

pid_t RunningCommand::get_pid() const { return session_->pid(); }

void RunningCommand::write(std::string_view bytes) {
    enqueue([this, copy = std::string(bytes)] { session_->write(copy); });
}

void RunningCommand::close_input() {
    enqueue([this] { session_->close_write(); });
}

// Input goes out from other threads, in order, since it may be more than a pipe holds.
void RunningCommand::enqueue(std::function<void()> step) {
    input_thread_ = std::jthread([earlier = std::move(input_thread_), step = std::move(step)]() mutable {
        if (earlier.joinable()) earlier.join();
        try {
            step();
        } catch (const Error&) {  // A command need not read all its input.
        }
    });
}

void RunningCommand::send_signal(int signal) {
    if (!session_->alive()) fail("{} ended before it could be sent a signal", description_);
    ::kill(get_pid(), signal);
}

std::chrono::nanoseconds RunningCommand::get_remaining_time() const {
    const auto left = deadline_ - std::chrono::steady_clock::now();
    if (left.count() > 0) return left;
    fail("{} timed out\nstdout: {:.2000}\nstderr: {:.2000}", description_, result_.out, result_.err);
}

bool RunningCommand::read_more() {
    const SessionOutput output = session_->read(get_remaining_time());
    result_.out += output.out;
    result_.err += output.err;
    return !output.eof;
}

void RunningCommand::wait_for_text(const std::string& stream, std::string_view text) {
    while (!contains(stream, text) && read_more()) {
    }
    if (contains(stream, text)) return;
    fail("{} never printed {}\nstdout: {:.2000}\nstderr: {:.2000}", description_, shell_quote(text),
         result_.out, result_.err);
}

const std::string& RunningCommand::wait_for_stdout(std::string_view text) {
    wait_for_text(result_.out, text);
    return result_.out;
}

const std::string& RunningCommand::wait_for_stderr(std::string_view text) {
    wait_for_text(result_.err, text);
    return result_.err;
}

CommandResult RunningCommand::finish() {
    if (!keep_input_) close_input();
    while (read_more()) {
    }
    std::optional<int> status;
    while (!status) status = session_->wait(get_remaining_time(), {}, false);
    result_.status = WIFSIGNALED(*status) ? 128 + WTERMSIG(*status) : WEXITSTATUS(*status);
    return result_;
}

std::ostream& operator<<(std::ostream& stream, const CommandResult& result) {
    return stream << fmt::format("status {}\nstdout: {:.2000}\nstderr: {:.4000}", result.status,
                                 escape_lines(result.out), escape_lines(result.err));
}

Arguments make_reprise_command(Arguments arguments) {
    arguments.insert(arguments.begin(), get_reprise_path());
    return arguments;
}

CommandResult run_reprise(Arguments arguments, const CommandSetup& setup) {
    return run_native(make_reprise_command(std::move(arguments)), setup);
}

CommandResult run_native(Arguments command, const CommandSetup& setup) {
    return RunningCommand(std::move(command), setup).finish();
}

}  // namespace reprise
