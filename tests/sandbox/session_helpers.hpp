// What the tests of ProcessSession share.
#pragma once

#include <doctest/doctest.h>
#include <sys/wait.h>

#include <csignal>

#include "sandbox/process_session.hpp"
#include "tests/support/command.hpp"

namespace reprise {

constexpr std::chrono::seconds hang_timeout{60};

inline SessionOptions make_shell_options(const std::string& script) {
    return {.command = {"sh", "-c", script}};
}

inline SessionOutput read_to_end(ProcessSession& session) {
    SessionOutput all;
    while (!all.eof) {
        const SessionOutput more = session.read(hang_timeout);
        if (!more.eof && more.out.empty() && more.err.empty()) fail("the output did not end");
        all.out += more.out;
        all.err += more.err;
        all.eof = more.eof;
    }
    return all;
}

inline std::string get_session_output(const SessionOptions& options) {
    ProcessSession session(options);
    return read_to_end(session).out;
}

// The command must print nothing after it until it receives input.
inline std::string read_line(ProcessSession& session) {
    std::string line;
    while (!line.ends_with('\n')) {
        const SessionOutput more = session.read(hang_timeout);
        if (more.out.empty()) fail("no line came: {}", more.err);
        line += more.out;
    }
    return line;
}

// The message of the Error that `action` throws.
template <typename Action>
std::string get_error_message(Action action) {
    try {
        action();
    } catch (const Error& error) {
        return error.what();
    }
    return "no error";
}

inline std::string get_start_error(const SessionOptions& options) {
    return get_error_message([&] { const ProcessSession session(options); });
}

}  // namespace reprise
