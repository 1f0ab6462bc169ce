// The io_chunking factor: short reads and writes, only where Linux may give them.
#pragma once

#include "detcore/stub/fs/buffers.hpp"

namespace reprise::stub {

// The part of a transfer of `size` bytes that happens at once: all of it, or a multiple of `unit`.
[[gnu::noinline]] inline size_t choose_chunk_size(size_t size, size_t unit) {
    if (!get_settings().varies_io_chunking || size <= unit || !get_shared_state().are_seeds_active())
        return size;
    const ThreadState& thread = get_current_thread();
    const uint64_t draw = hash_words(get_settings().io_chunking_seed, thread.id, thread.event_count);
    return draw % 2 == 0 ? size : unit * (1 + draw / 2 % ((size - 1) / unit));
}

// After a short transfer, an edge-triggered event loop waits for an edge that the kernel would not raise.
inline bool allows_short_transfer(bool nonblocking) {
    return !nonblocking || !get_shared_state().uses_edge_triggering;
}

// A message that fits in the smallest TCP segment arrives whole.
inline size_t choose_tcp_read_size(size_t available, bool nonblocking) {
    constexpr size_t min_segment_size = 536;
    return allows_short_transfer(nonblocking) ? choose_chunk_size(available, min_segment_size) : available;
}

// The first part of a write, or an empty one if the write is not split. Only one above PIPE_BUF may be.
[[gnu::cold, gnu::noinline]] inline iovec choose_write_chunk(Buffers buffers) {
    const size_t total_size = get_total_size(buffers);
    if (get_current_thread().wait.attempts > 0 || total_size <= PIPE_BUF) return {};
    const size_t size = std::min(choose_chunk_size(total_size, PIPE_BUF), buffers[0].iov_len);
    return {buffers[0].iov_base, size < total_size ? size : 0};
}

// write_fully() for a pipe or a stream socket. A non-blocking write may be short, and a reader may see the
// first part of any other.
template <typename Attempt>
long write_stream(const FileDescription& file, Buffers buffers, bool nonblocking, int64_t timeout,
                  Attempt attempt) {
    // The pause below would replace the deadline of a timeout.
    const iovec chunk =
        get_settings().varies_io_chunking && timeout == 0 ? choose_write_chunk(buffers) : iovec{};
    const bool is_split = chunk.iov_len > 0;
    const long written =
        write_fully(file, is_split ? Buffers(&chunk, 1) : buffers, nonblocking, timeout, attempt);
    // The readers run meanwhile, and the call then restarts with the rest.
    if (is_split && to_word(written) == chunk.iov_len && !(nonblocking && allows_short_transfer(nonblocking)))
        wait_for(WaitReason::time, 0, get_shared_state().now + microsecond);
    return written;
}

}  // namespace reprise::stub
