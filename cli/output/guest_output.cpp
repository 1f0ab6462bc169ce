#include "cli/output/guest_output.hpp"

#include <poll.h>
#include <unistd.h>

#include "base/error.hpp"

namespace reprise {
namespace {

// Returns 0 or an errno.
int write_blocking(int fd, std::string_view bytes) {
    while (!bytes.empty()) {
        const ssize_t size = ::write(fd, bytes.data(), bytes.size());
        if (size >= 0) {
            bytes.remove_prefix(static_cast<size_t>(size));
        } else if (errno == EAGAIN) {
            pollfd poll_fd{fd, POLLOUT, 0};
            ::poll(&poll_fd, 1, -1);
        } else if (errno != EINTR) {
            return errno;
        }
    }
    return 0;
}

}  // namespace

bool print_to(Stream stream, std::string_view bytes) {
    const bool is_out = stream == Stream::out;
    const int error = write_blocking(is_out ? STDOUT_FILENO : STDERR_FILENO, bytes);
    if (error != 0 && error != EPIPE)
        fail("cannot write to standard {}: {}", is_out ? "output" : "error", std::strerror(error));
    return error == 0;
}

void print_diagnostic(std::string_view text) { write_blocking(STDERR_FILENO, text); }

bool OutputForwarder::on_output(Stream stream, std::string_view bytes) {
    const bool succeeded = print_to(stream, bytes);
    output_closed_ |= !succeeded;
    return succeeded;
}

}  // namespace reprise
