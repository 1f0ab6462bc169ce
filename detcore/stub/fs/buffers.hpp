// The guest's buffers in a read or write, and the rule that a blocking write moves all of them.
#pragma once

#include <climits>

#include "detcore/stub/fs/files.hpp"

namespace reprise::stub {

using Buffers = std::span<const iovec>;

inline Buffers make_buffers(const iovec* first, long count) {
    if (count < 0 || count > IOV_MAX) finish_syscall(-EINVAL);
    return {first, static_cast<size_t>(count)};
}

inline size_t get_total_size(Buffers buffers) {
    size_t size = 0;
    for (const iovec& buffer : buffers) size += buffer.iov_len;
    return size;
}

// Digests the first `transferred` bytes. Returns `transferred`, which may be an error.
inline long digest_transferred(Buffers buffers, long transferred) {
    if (transferred <= 0 || !get_settings().logs_events) return transferred;
    auto remaining_bytes = static_cast<size_t>(transferred);
    for (const iovec& buffer : buffers) {
        const size_t size = std::min(remaining_bytes, buffer.iov_len);
        if (size > 0) add_to_digest(buffer.iov_base, size);
        remaining_bytes -= size;
    }
    return transferred;
}

// Calls attempt(Buffers) on the remaining bytes until all are written, waiting for `file` in between.
template <typename Attempt>
long write_fully(const FileDescription& file, Buffers buffers, bool nonblocking, int64_t timeout,
                 Attempt attempt) {
    uint64_t& transferred = get_current_thread().wait.transferred_count;
    long result = 0;
    do {
        Buffers remaining = buffers;
        size_t skipped = transferred;
        for (; skipped > 0 && !remaining.empty() && skipped >= remaining[0].iov_len;
             remaining = remaining.subspan(1))
            skipped -= remaining[0].iov_len;
        iovec part{};
        if (skipped > 0 && !remaining.empty()) {
            part = {static_cast<char*>(remaining[0].iov_base) + skipped, remaining[0].iov_len - skipped};
            remaining = {&part, 1};
        }
        result = attempt(remaining);
        if (result == -EAGAIN) result = wait_until_ready(file, nonblocking, timeout);
        if (result < 0) break;
        notify_channels(file.channels);
        transferred += static_cast<uint64_t>(result);
    } while (result > 0 && transferred < get_total_size(buffers));
    return digest_transferred(buffers, transferred > 0 ? static_cast<long>(transferred) : result);
}

}  // namespace reprise::stub
