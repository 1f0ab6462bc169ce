// One command and all its descendants ("the tree"), with pipes for standard streams, limits and bounds.
//
// A supervisor process stands between the owner and the command. It is the command's parent and adopts its
// orphans, and it kills the tree when the session closes or the owner dies, however that happens.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "sandbox/environment.hpp"
#include "sandbox/limits.hpp"

namespace reprise {

// Resident bytes of all the descendants of a process. A sample fails by being empty or by throwing.
using MemoryReader = std::function<std::optional<uint64_t>(pid_t supervisor)>;

// The command gets the owner's descriptor `source` as `target`.
struct DescriptorMapping {
    int source;
    int target;
};

struct SessionOptions {
    std::vector<std::string> command;        // the program is looked for as execvp does, in the guest's PATH
    std::optional<Environment> environment;  // BaseEnvironment::minimal if absent
    std::string workdir;                     // the owner's if empty

    // A session refuses `nproc`. RLIMIT_NPROC counts all of a user's processes and exempts root, so only a
    // tracer can keep that promise: it enforces the limit itself and passes 0.
    Limits limits;
    uint64_t tracer_mebibytes = 0;  // that a tracer maps into each process, on top of `mem_mb`

    std::optional<uint64_t> output_bytes = 1'000'000;  // stdout plus stderr
    std::optional<uint64_t> memory_bytes;              // of the tree, sampled every 100 ms
    MemoryReader memory_reader;                        // reads /proc if empty

    // Runs in the constructor while the command's process waits, with every signal blocked; use it to
    // attach a tracer. The supervisor cannot reap a tracee until its tracer has waited for it or has exited.
    std::function<void(pid_t)> on_fork;

    // Runs in the command's process, in the supervisor's memory, so it must be async-signal-safe. Returns 0
    // or an errno. The owner's other descriptors are closed by then. The only system calls after it are
    // prlimit64, execve for each place in PATH, and exit_group.
    std::function<int()> before_exec;

    // In addition to the standard streams, which they may replace.
    std::vector<DescriptorMapping> descriptors;
};

// The command's exec failed.
class StartError : public Error {
public:
    enum class Cause : uint8_t { not_found, not_runnable };

    StartError(Cause cause, const std::string& message) : Error(message), cause_(cause) {}
    Cause cause() const { return cause_; }

private:
    Cause cause_;
};

// Why a session killed its tree on its own.
enum class SessionFault : uint8_t {
    none,
    output_bound,
    memory_bound,
    supervision,  // the supervisor was killed, or three memory samples in a row failed
};

struct SessionOutput {
    std::string out;
    std::string err;
    bool eof = false;  // no more will come: both pipes are closed, or the output bound was passed
};

// One thread at a time may call the members, but for those marked "any thread".
class ProcessSession {
public:
    // Empty for no limit.
    using Timeout = std::optional<std::chrono::nanoseconds>;

    // Returns once the exec has succeeded, or the process was killed on its way there. Throws a StartError if
    // the exec failed, and a plain Error for a bad working directory or a limit that cannot be set.
    explicit ProcessSession(const SessionOptions& options);
    ProcessSession(const ProcessSession&) = delete;
    ProcessSession& operator=(const ProcessSession&) = delete;
    ~ProcessSession();

    // The command's process, which leads its own group, and its parent. Any thread.
    pid_t pid() const;
    pid_t keeper_pid() const;  // of the supervisor

    // Whether the command itself still runs. Throws an Error if supervision has failed.
    bool alive();

    // How the command ended, as waitpid tells it, if it has.
    std::optional<int> status();

    // The first fault, and a sentence about it. It is set before the tree is killed. Any thread.
    SessionFault fault() const;
    std::string fault_message() const;

    // Blocks while the pipe is full. Throws an Error if the reader is gone or time runs out, and never raises
    // SIGPIPE. Any thread.
    void write(std::string_view bytes, Timeout timeout = {});
    void close_write();

    // The non-blocking write end of the command's stdin, or -1 once closed. Any thread. A caller who writes
    // to it directly has to ignore or block SIGPIPE.
    int input_fd() const;

    // Returns when there is output, at its end, when time runs out, or on interrupt(). Stdout is read first.
    SessionOutput read(Timeout timeout = {});

    // Whether the command has written what no read() has taken from the pipes yet. Any thread.
    bool has_unread_output() const;

    // Makes the present or else the next read() return. Any thread, and async-signal-safe.
    void interrupt();

    // Waits for the command, keeping its output for read(), and returns its status. On expiry or cancellation
    // it returns nothing, and by default ends the tree. Throws an Error if supervision has failed.
    std::optional<int> wait(Timeout timeout = {}, const std::stop_token& cancellation = {},
                            bool terminate_on_expiry = true);

    // Sends the tree SIGTERM, gives it up to half a second, kills what is left and waits until it is gone.
    void terminate();

    // Has the tree killed, without waiting. Any thread, and async-signal-safe.
    void kill();

    // Kills the tree, waits until it is gone and closes the pipes. Safe to repeat.
    void close();

private:
    void kill_tree_and_wait();

    struct Impl;
    std::unique_ptr<Impl> impl_;
};

}  // namespace reprise
