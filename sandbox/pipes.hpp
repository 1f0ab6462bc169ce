// The owner's ends of a command's standard streams.
#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <optional>

#include "base/unique_fd.hpp"
#include "sandbox/deadline.hpp"
#include "sandbox/process_session.hpp"

namespace reprise {

// Takes ownership of `fds` and moves them above 2; they can be lower if the owner's standard streams are
// closed.
std::array<UniqueFd, 2> adopt_fd_pair(std::array<int, 2> fds);

// Safe to use from several threads.
class InputPipe {
public:
    // Returns the command's end.
    UniqueFd open();
    int fd() const { return fd_; }
    void write(std::string_view bytes, const Deadline& deadline);
    void close();

private:
    std::mutex mutex_;
    UniqueFd pipe_;
    std::atomic<int> fd_ = -1;  // to be read while a write blocks
};

// Stdout and stderr, with one bound on both and what has been read of them.
class OutputPipes {
public:
    explicit OutputPipes(std::optional<uint64_t> bound) : remaining_bytes_(bound.value_or(UINT64_MAX)) {}

    // Returns the command's ends.
    std::array<UniqueFd, 2> open();

    // To poll: -1 for a stream that will give no more.
    int out_fd() const { return limit_exceeded_ ? -1 : out_.get(); }
    int err_fd() const { return limit_exceeded_ ? -1 : err_.get(); }

    void read_out() { read_some(out_, unread_.out); }
    void read_err() { read_some(err_, unread_.err); }
    bool has_bytes_in_pipes();  // any thread
    bool is_limit_exceeded() const { return limit_exceeded_; }

    // Whether take_output() would return bytes or EOF.
    bool has_pending_output() const { return is_at_eof() || !unread_.out.empty() || !unread_.err.empty(); }
    SessionOutput take_output();
    void close();

private:
    bool is_at_eof() const { return out_fd() < 0 && err_fd() < 0; }
    void read_some(UniqueFd& pipe, std::string& text);

    std::mutex close_mutex_;
    UniqueFd out_;
    UniqueFd err_;
    uint64_t remaining_bytes_;
    bool limit_exceeded_ = false;
    SessionOutput unread_;
};

}  // namespace reprise
