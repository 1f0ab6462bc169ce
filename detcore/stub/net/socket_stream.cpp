// Streams that go through receive queues: TCP, and all external streams.
#include "detcore/stub/fs/io_chunking.hpp"
#include "detcore/stub/net/socket.hpp"

namespace reprise::stub {
namespace {

// The signal is the very one that the kernel would raise.
long raise_sigpipe(unsigned flags) {
    siginfo_t info{.si_signo = SIGPIPE, .si_code = SI_USER};
    info.si_pid = static_cast<pid_t>(host_syscall(SYS_getpid));
    if ((flags & MSG_NOSIGNAL) == 0)
        host_syscall(SYS_rt_tgsigqueueinfo, info.si_pid, host_syscall(SYS_gettid), SIGPIPE, &info);
    return -EPIPE;
}

// A closed peer replies to the first bytes with a reset, and by then their write has succeeded.
long send_to_closed_peer(const OpenSocket& open, size_t size) {
    open.socket.was_reset = true;
    open.socket.error = EPIPE;
    if (Socket* peer = get_socket_table().find(open.socket.peer)) peer->is_active_closer = false;
    notify_channels(open.socket.channels);
    return static_cast<long>(size);
}

// Returns null if the peer can receive no more data.
Socket* find_receiver(const Socket& sender) {
    Socket* peer = get_socket_table().find(sender.peer);
    return peer != nullptr && !(peer->shut_for_reading && peer->shut_for_writing) ? peer : nullptr;
}

// The real urgent byte is there for POLLPRI.
void send_urgent_byte(const OpenSocket& open, Socket& receiver, Buffers buffers) {
    for (const iovec& buffer : buffers)
        if (buffer.iov_len > 0)
            receiver.urgent_byte = static_cast<char*>(buffer.iov_base)[buffer.iov_len - 1];
    if (!std::exchange(receiver.has_urgent_byte, true))
        host_syscall(SYS_sendto, open.fd, "", 1, MSG_OOB | MSG_NOSIGNAL, nullptr, 0);
    notify_channels(receiver.channels);
}

long receive_urgent_byte(const OpenSocket& open, Buffers buffers, unsigned flags) {
    if (!open.socket.has_urgent_byte) return -EINVAL;
    if (buffers.empty() || buffers[0].iov_len == 0) return 0;
    *static_cast<char*>(buffers[0].iov_base) = open.socket.urgent_byte;
    if ((flags & MSG_PEEK) != 0) return 1;
    open.socket.has_urgent_byte = false;
    host_syscall(SYS_recvfrom, open.fd, get_socket_table().discard_buffer.data(), 1, MSG_OOB, nullptr,
                 nullptr);
    return 1;
}

long handle_empty_receive(const OpenSocket& open) {
    const Socket& socket = open.socket;
    if (socket.error != 0 && socket.error != EPIPE) return take_error(open);
    if (socket.stage < Socket::Stage::connecting) return -ENOTCONN;
    return may_receive_more(socket) ? -EAGAIN : 0;
}

}  // namespace

bool may_receive_more(const Socket& socket) {
    const Socket* peer = get_socket_table().find(socket.peer);
    return peer != nullptr && !peer->shut_for_writing && !socket.shut_for_reading && !socket.was_reset;
}

void signal_urgent_data(const Socket& receiver) {
    if (!has_socket_features()) return;
    for (AsyncOwner& entry : get_segment_state(get_shared_state()).async_owners.entries) {
        const FileDescription& file = get_shared_state().descriptions[entry.description];
        if (file.serial != entry.serial || file.kind != FileKind::socket || &get_socket(file) != &receiver)
            continue;
        entry.has_urgent_data = true;
        get_shared_state().time_slice.budget = 0;
    }
}

long send_to_stream(const OpenSocket& open, Buffers buffers, unsigned flags) {
    Socket& socket = open.socket;
    // As where the sysctl turns it off.
    if ((flags & MSG_FASTOPEN) != 0) return -EOPNOTSUPP;
    if (socket.stage == Socket::Stage::connecting) return -EAGAIN;
    if (socket.error != 0 && get_current_thread().wait.transferred_count > 0) return -socket.error;
    if (const long error = socket.error != 0 ? take_error(open) : 0; error != 0 && error != -EPIPE)
        return error;
    if (socket.stage != Socket::Stage::connected || socket.shut_for_writing || socket.was_reset)
        return raise_sigpipe(flags);
    const size_t size = get_total_size(buffers);
    Socket* receiver = find_receiver(socket);
    if (size == 0) return 0;
    if (receiver == nullptr) return send_to_closed_peer(open, size);

    const size_t sent = std::min(size, get_stream_free_bytes(get_socket_table(), socket, *receiver));
    if (sent == 0 && receiver->receive_queue.size == 0) return -ENOBUFS;
    prefault_buffers(buffers, sent);
    const bool is_urgent = (flags & MSG_OOB) != 0 && sent == size && !receiver->is_proxy &&
                           receiver->options.at<SOL_SOCKET, SO_OOBINLINE>() == 0;
    const size_t queued_size = sent - (is_urgent ? 1 : 0);
    get_socket_table().blocks.append(receiver->receive_queue, buffers, queued_size);
    if (sent == 0) {
        apply_backpressure(get_socket_table(), open.fd, *receiver);
        return -EAGAIN;
    }
    if (receiver->receive_queue.size > 0)
        notify_stream_receiver(get_shared_state(), open.fd, socket, *receiver, queued_size);
    if ((flags & MSG_OOB) != 0 && sent == size && !receiver->is_proxy &&
        is_corrected(Correction::socket_features))
        receiver->urgent_mark = receiver->receive_queue.size - (is_urgent ? 0 : 1);
    if (is_urgent) send_urgent_byte(open, *receiver, buffers);
    if ((flags & MSG_OOB) != 0 && sent == size) signal_urgent_data(*receiver);
    flush_inherited_socket(open.file);
    return static_cast<long>(sent);
}

long receive_from_stream(const OpenSocket& open, Buffers buffers, unsigned flags) {
    Socket& socket = open.socket;
    if ((flags & MSG_OOB) != 0) return receive_urgent_byte(open, buffers, flags);
    const size_t requested = get_total_size(buffers);
    if (socket.receive_queue.size == 0) request_input(open.file.inputs, requested);
    if (socket.receive_queue.size == 0) return handle_empty_receive(open);
    constexpr unsigned peek_waitall = MSG_PEEK | MSG_WAITALL;
    if ((flags & peek_waitall) == peek_waitall && socket.receive_queue.size < requested &&
        may_receive_more(socket)) {
        request_input(open.file.inputs, requested - socket.receive_queue.size);
        return -EAGAIN;
    }
    // Bytes that a peek or FIONREAD has counted have arrived, so the next read is not short.
    const bool may_be_short =
        socket.is_tcp() && (flags & MSG_PEEK) == 0 && !socket.was_peeked && socket.low_water_mark <= 1;
    socket.was_peeked = (flags & MSG_PEEK) != 0;
    size_t size = std::min<size_t>(requested, socket.receive_queue.size);
    if (socket.urgent_mark > 0U) size = std::min<size_t>(size, *socket.urgent_mark);
    if (may_be_short) size = choose_tcp_read_size(size, open.file.nonblocking || (flags & MSG_DONTWAIT) != 0);
    if ((flags & MSG_TRUNC) == 0) copy_from_queue(socket.receive_queue, 0, size, buffers);
    if ((flags & MSG_PEEK) == 0) consume_stream(get_shared_state(), open.fd, socket, size);
    return static_cast<long>(size);
}

long splice_through_receive_queue(Fd from, off_t* offset, Fd to, size_t size) {
    std::array<char, 32 << 10> bytes;
    iovec buffer{bytes.data(), std::min(size, bytes.size())};
    const bool is_from_socket = uses_receive_queue(get_description(from));
    const OpenSocket open = use_socket(is_from_socket ? from : to);
    if (!open.socket.is_stream() || (is_from_socket && get_description(to).kind == FileKind::socket))
        return -EINVAL;
    if (size == 0) return 0;

    if (is_from_socket) {
        if (host_syscall(SYS_fcntl, to, F_GETPIPE_SZ) < 0) return -EINVAL;
        const long peeked = receive_from_stream(open, {&buffer, 1}, MSG_PEEK);
        const long transferred = peeked > 0 ? host_syscall(SYS_write, to, bytes.data(), peeked) : peeked;
        if (transferred > 0)
            consume_stream(get_shared_state(), from, open.socket, static_cast<size_t>(transferred));
        return digest_transferred({&buffer, 1}, transferred);
    }

    // A read cannot be undone, so it reads no more than the receiver can accept.
    long transferred = 0;
    while (static_cast<size_t>(transferred) < size) {
        const Socket* receiver = find_receiver(open.socket);
        const bool is_open = open.socket.stage == Socket::Stage::connected && !open.socket.was_reset &&
                             !open.socket.shut_for_writing;
        const size_t free_bytes = !is_open ? 0
                                  : receiver != nullptr
                                      ? get_stream_free_bytes(get_socket_table(), open.socket, *receiver)
                                      : size;
        buffer.iov_len = std::min({size - static_cast<size_t>(transferred), bytes.size(), free_bytes});
        if (free_bytes == 0) {
            buffer.iov_len = 1;
            return transferred > 0 ? transferred : send_to_stream(open, {&buffer, 1}, 0);
        }
        const long result =
            host_syscall(SYS_preadv2, from, &buffer, 1, offset != nullptr ? *offset : -1, 0, 0);
        if (result <= 0) return transferred > 0 ? transferred : result;
        buffer.iov_len = static_cast<size_t>(result);
        send_to_stream(open, {&buffer, 1}, 0);
        if (offset != nullptr) *offset += result;
        transferred += result;
    }
    return transferred;
}

}  // namespace reprise::stub
