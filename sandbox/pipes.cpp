#include "sandbox/pipes.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>

#include <csignal>

namespace reprise {
namespace {

enum PipeEnd : uint8_t { read_end, write_end };

// Only the owner's end is non-blocking: the two are separate open files.
UniqueFd open_pipe(UniqueFd& owner_fd, PipeEnd owners_end) {
    std::array<int, 2> fds{};
    if (::pipe2(fds.data(), O_CLOEXEC) != 0) fail_errno("cannot create a pipe for the command");
    std::array<UniqueFd, 2> ends = adopt_fd_pair(fds);
    owner_fd = std::move(ends[owners_end]);
    ::fcntl(owner_fd.get(), F_SETFL, O_NONBLOCK);
    return std::move(ends[owners_end == read_end ? write_end : read_end]);
}

// Keeps this thread's writes from raising SIGPIPE, leaving the process's own handling of it alone.
class ScopedSigpipeBlock {
public:
    ScopedSigpipeBlock() {
        ::sigemptyset(&sigpipe_);
        ::sigaddset(&sigpipe_, SIGPIPE);
        ::pthread_sigmask(SIG_BLOCK, &sigpipe_, &saved_mask_);
    }
    ~ScopedSigpipeBlock() {
        const timespec zero_timeout{};
        ::sigtimedwait(&sigpipe_, nullptr, &zero_timeout);
        ::pthread_sigmask(SIG_SETMASK, &saved_mask_, nullptr);
    }

private:
    sigset_t sigpipe_{};
    sigset_t saved_mask_{};
};

}  // namespace

std::array<UniqueFd, 2> adopt_fd_pair(std::array<int, 2> fds) {
    std::array pair{UniqueFd(fds[0]), UniqueFd(fds[1])};
    for (UniqueFd& fd : pair) {
        if (fd.get() <= STDERR_FILENO) fd.reset(::fcntl(fd.get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
        if (!fd) fail("there is no descriptor left for the command's pipes");
    }
    return pair;
}

UniqueFd InputPipe::open() {
    UniqueFd commands_end = open_pipe(pipe_, write_end);
    fd_ = pipe_.get();
    return commands_end;
}

void InputPipe::write(std::string_view bytes, const Deadline& deadline) {
    const std::lock_guard lock(mutex_);
    if (!pipe_) fail("cannot write to the command: its input has been closed");
    const ScopedSigpipeBlock sigpipe_block;
    while (!bytes.empty()) {
        const ssize_t size = ::write(pipe_.get(), bytes.data(), bytes.size());
        if (size >= 0) {
            bytes.remove_prefix(static_cast<size_t>(size));
        } else if (errno == EPIPE) {
            fail("cannot write to the command: it has exited or closed its input");
        } else if (errno != EAGAIN) {
            fail_errno("cannot write to the command");
        } else if (!deadline.poll(pipe_.get(), POLLOUT)) {
            fail("cannot write to the command: timed out with {} bytes unwritten", bytes.size());
        }
    }
}

void InputPipe::close() {
    const std::lock_guard lock(mutex_);
    fd_ = -1;
    pipe_.reset();
}

std::array<UniqueFd, 2> OutputPipes::open() { return {open_pipe(out_, read_end), open_pipe(err_, read_end)}; }

void OutputPipes::read_some(UniqueFd& pipe, std::string& text) {
    if (!pipe || limit_exceeded_) return;
    std::array<char, 65536> chunk;
    const ssize_t size = ::read(pipe.get(), chunk.data(), chunk.size());
    if (size < 0 && errno != EAGAIN) fail_errno("cannot read the command's output");
    if (size == 0) {
        const std::lock_guard lock(close_mutex_);
        pipe.reset();
    }
    if (size <= 0) return;
    const uint64_t accepted = std::min(static_cast<uint64_t>(size), remaining_bytes_);
    text.append(chunk.data(), accepted);
    remaining_bytes_ -= accepted;
    limit_exceeded_ = accepted < static_cast<uint64_t>(size);
}

bool OutputPipes::has_bytes_in_pipes() {
    const std::lock_guard lock(close_mutex_);
    int size = 0;
    for (const int pipe : {out_.get(), err_.get()})
        if (::ioctl(pipe, FIONREAD, &size) == 0 && size > 0) return true;
    return false;
}

SessionOutput OutputPipes::take_output() {
    unread_.eof = is_at_eof();
    return std::exchange(unread_, {});
}

void OutputPipes::close() {
    const std::lock_guard lock(close_mutex_);
    out_.reset();
    err_.reset();
}

}  // namespace reprise
