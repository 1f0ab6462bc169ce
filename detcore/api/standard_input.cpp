#include "detcore/api/standard_input.hpp"

#include <fcntl.h>
#include <poll.h>

#include "base/error.hpp"
#include "base/files.hpp"

namespace reprise {

std::optional<std::string> StandardInput::read(uint64_t offset, size_t max_size) {
    std::string bytes(offset < bytes_read_ ? std::min<uint64_t>(max_size, bytes_read_ - offset) : max_size,
                      '\0');
    if (offset < bytes_read_) {
        if (::pread(spool_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset)) !=
            std::ssize(bytes))
            fail_errno("cannot read back the standard input");
        return bytes;
    }
    if (at_eof_) return "";

    pollfd ready{source_, POLLIN, 0};
    if (source_ >= 0 && ::poll(&ready, 1, 0) != 1) return std::nullopt;
    const ssize_t size = ::read(source_, bytes.data(), bytes.size());
    if (size < 0 && (errno == EAGAIN || errno == EINTR)) return std::nullopt;
    // A closed descriptor (as under nohup), a hung-up terminal or a reset connection counts as EOF.
    if (size < 0 && errno != EBADF && errno != EIO && errno != ECONNRESET && errno != EPIPE &&
        errno != ETIMEDOUT)
        fail_errno("cannot read the standard input");
    at_eof_ = size <= 0;
    bytes.resize(at_eof_ ? 0 : static_cast<size_t>(size));
    if (keep_ && !at_eof_) {
        if (!spool_) spool_ = open_unnamed_file();
        write_all(spool_.get(), bytes, "a copy of the standard input");
    }
    bytes_read_ += bytes.size();
    return bytes;
}

}  // namespace reprise
