// The calls that send and receive, and their waiting.
#include "detcore/stub/fs/io_chunking.hpp"
#include "detcore/stub/net/socket.hpp"

namespace reprise::stub {
namespace {

bool is_nonblocking(const OpenSocket& open, unsigned flags) {
    return open.file.nonblocking || (flags & MSG_DONTWAIT) != 0;
}

msghdr replace_buffers(msghdr message, Buffers buffers) {
    message.msg_iov = const_cast<iovec*>(buffers.data());  // NOLINT(cppcoreguidelines-pro-type-const-cast)
    message.msg_iovlen = buffers.size();
    return message;
}

void check_sizes(const msghdr& message) {
    if (message.msg_iovlen > IOV_MAX) finish_syscall(-EMSGSIZE);
    if (message.msg_name != nullptr && static_cast<int>(message.msg_namelen) < 0) finish_syscall(-EINVAL);
    for (const iovec& buffer : make_buffers(message))
        if (buffer.iov_len > SSIZE_MAX / IOV_MAX) finish_syscall(-EINVAL);
}

long receive_once(const OpenSocket& open, msghdr& message, unsigned flags) {
    if (!open.socket.uses_receive_queue) return receive_by_kernel(open, message, flags);
    if (!open.socket.is_stream()) return receive_datagram(open, message, flags);
    const size_t control_capacity = std::exchange(message.msg_controllen, 0);
    message.msg_flags = static_cast<int>(flags & MSG_OOB);
    if (message.msg_name != nullptr) message.msg_namelen = 0;
    const long result = receive_from_stream(open, make_buffers(message), flags);
    if (result < 0) {
        // The call may restart.
        if (has_socket_features()) message.msg_controllen = control_capacity;
    } else if (open.socket.options.at<IPPROTO_TCP, TCP_INQ>() != 0 && (flags & MSG_WAITALL) == 0) {
        // Linux counts a FIN as one byte, so that the reader goes on to the end of the stream.
        const uint32_t unread_size =
            std::max(open.socket.receive_queue.size, may_receive_more(open.socket) ? 0U : 1U);
        append_control(message, control_capacity, IPPROTO_TCP, TCP_CM_INQ, view_bytes(unread_size));
    }
    return result;
}

// Waits for `min_size` bytes, or as many as `message` holds. Like Linux, returns early after a part that has
// control messages.
long receive_at_least(const OpenSocket& open, msghdr& message, size_t min_size, unsigned flags) {
    msghdr part = replace_buffers(message, {});
    part.msg_controllen = 0;
    const long result = write_fully(
        open.file, make_buffers(message), false, open.file.receive_timeout, [&](Buffers remaining) {
            if (part.msg_controllen > 0 || get_current_thread().wait.transferred_count >= min_size) return 0L;
            msghdr next = replace_buffers(message, remaining);
            const long received = receive_once(open, next, flags);
            if (received >= 0) part = next;
            return received;
        });
    if (result >= 0) message = replace_buffers(part, make_buffers(message));
    return result;
}

// Each message gets its own event, since waiting for the next one clears the current event.
template <typename Move>
long transfer_messages(const OpenSocket& open, mmsghdr* messages, unsigned count, uint16_t syscall_number,
                       Move move) {
    if (open.socket.is_stream() && count > 0) {
        messages[0].msg_len = static_cast<unsigned>(check_result(move(messages[0].msg_hdr, false)));
        return 1;
    }
    uint64_t& done_count = get_current_thread().wait.transferred_count;
    for (; done_count < std::min<unsigned>(count, IOV_MAX); done_count++) {
        const long result = move(messages[done_count].msg_hdr, done_count > 0);
        if (result < 0) return done_count > 0 ? static_cast<long>(done_count) : result;
        messages[done_count].msg_len = static_cast<unsigned>(result);
        emit_event(syscall_number, {to_word(open.fd)}, result);
        get_current_event().source = open.file.source;
    }
    return static_cast<long>(done_count);
}

}  // namespace

void prefault_buffers(Buffers buffers, size_t size) {
    constexpr size_t page = 4096;
    for (const iovec& buffer : buffers) {
        const size_t part = std::min(size, buffer.iov_len);
        const auto* bytes = static_cast<const volatile char*>(buffer.iov_base);
        for (size_t position = 0; position < part;
             position += page - (to_word(buffer.iov_base) + position) % page) [[maybe_unused]]
            const char byte = bytes[position];
        size -= part;
    }
}

size_t copy_from_queue(const BlockPool::Queue& queue, size_t offset, size_t size, Buffers to) {
    size_t copied = 0;
    for (const iovec& buffer : to) {
        const size_t part = std::min(size - copied, buffer.iov_len);
        if (part > 0) get_socket_table().blocks.copy(queue, offset + copied, buffer.iov_base, part);
        copied += part;
    }
    return copied;
}

void append_control(msghdr& message, size_t capacity, int level, int type, std::span<const std::byte> data) {
    const size_t remaining = message.msg_control != nullptr ? capacity - message.msg_controllen : 0;
    const cmsghdr header{std::min(CMSG_LEN(data.size()), remaining), level, type};
    if (remaining < CMSG_LEN(data.size())) message.msg_flags |= MSG_CTRUNC;
    if (remaining < sizeof header) return;
    char* position = static_cast<char*>(message.msg_control) + message.msg_controllen;
    std::memcpy(position, &header, sizeof header);
    std::memcpy(position + sizeof header, data.data(), header.cmsg_len - sizeof header);
    add_to_digest(position, header.cmsg_len);
    message.msg_controllen += std::min(CMSG_SPACE(data.size()), remaining);
}

long send_message(const OpenSocket& open, const msghdr& message, unsigned flags) {
    check_sizes(message);
    const bool nonblocking = is_nonblocking(open, flags);
    if (open.socket.is_stream()) {
        if (open.file.inputs != 0 && message.msg_controllen > 0)
            send_diagnostic(UpcallKind::hint,
                            "descriptors and credentials cannot be sent over an inherited socket");
        return write_stream(
            open.file, make_buffers(message), nonblocking, open.file.send_timeout, [&](Buffers remaining) {
                // After a partial write, the control messages have been sent and no SIGPIPE is raised.
                const bool has_begun = get_current_thread().wait.transferred_count > 0;
                const unsigned rest_flags = flags | (has_begun ? unsigned{MSG_NOSIGNAL} : 0);
                if (open.socket.uses_receive_queue) return send_to_stream(open, remaining, rest_flags);
                return send_by_kernel(open, replace_buffers(has_begun ? msghdr{} : message, remaining),
                                      rest_flags);
            });
    }
    const long result =
        (open.socket.uses_receive_queue ? send_datagram : send_by_kernel)(open, message, flags);
    if (result == -EAGAIN) return wait_until_ready(open.file, nonblocking, open.file.send_timeout);
    return digest_transferred(make_buffers(message), result);
}

long receive_message(const OpenSocket& open, msghdr& message, unsigned flags) {
    check_sizes(message);
    if ((flags & MSG_ERRQUEUE) != 0 && open.socket.is_ip())
        return digest_transferred(make_buffers(message), receive_datagram_error(open, message));
    const bool nonblocking = is_nonblocking(open, flags) || (flags & MSG_OOB) != 0;
    if (nonblocking) flags &= ~unsigned{MSG_WAITALL};
    const size_t min_size = (flags & MSG_WAITALL) != 0 ? SIZE_MAX : open.socket.low_water_mark;
    if (open.socket.is_stream() && min_size > 1 && !nonblocking && (flags & (MSG_PEEK | MSG_TRUNC)) == 0)
        return receive_at_least(open, message, min_size, flags);
    const long result = receive_once(open, message, flags);
    // TCP takes MSG_TRUNC to mean that the bytes are discarded.
    if (result != -EAGAIN && open.socket.is_tcp() && (flags & MSG_TRUNC) != 0) return result;
    if (result != -EAGAIN) return digest_transferred(make_buffers(message), result);
    if (open.socket.shut_for_reading && !nonblocking) {
        message.msg_controllen = message.msg_namelen = 0;
        return message.msg_flags = 0;
    }
    return wait_until_ready(open.file, nonblocking, open.file.receive_timeout);
}

long read_from_socket(Fd fd, Buffers buffers, unsigned flags) {
    msghdr message = replace_buffers({}, buffers);
    if (get_total_size(buffers) == 0) return 0;
    return receive_message(use_socket(fd), message, (flags & RWF_NOWAIT) != 0 ? MSG_DONTWAIT : 0);
}

long write_to_socket(Fd fd, Buffers buffers, unsigned flags) {
    return send_message(use_socket(fd), replace_buffers({}, buffers),
                        (flags & RWF_NOWAIT) != 0 ? MSG_DONTWAIT : 0);
}

long sys_sendto(Fd fd, void* from, size_t size, unsigned flags, void* address, int address_size) {
    iovec buffer{from, std::min<size_t>(size, INT_MAX)};
    if (address == nullptr) get_current_event().unused_args = 1;
    return send_message(use_socket(fd), {address, static_cast<socklen_t>(address_size), &buffer, 1}, flags);
}

long sys_recvfrom(Fd fd, void* to, size_t size, unsigned flags, void* address, socklen_t* address_size) {
    iovec buffer{to, std::min<size_t>(size, INT_MAX)};
    msghdr message{address, address != nullptr ? *address_size : 0, &buffer, 1};
    const long result = check_result(receive_message(use_socket(fd), message, flags));
    if (address != nullptr) *address_size = message.msg_namelen;
    return result;
}

long sys_sendmsg(Fd fd, const msghdr* message, unsigned flags) {
    return send_message(use_socket(fd), *message, flags);
}

long sys_recvmsg(Fd fd, msghdr* message, unsigned flags) {
    return receive_message(use_socket(fd), *message, flags);
}

long sys_sendmmsg(Fd fd, mmsghdr* messages, unsigned count, unsigned flags) {
    const OpenSocket open = use_socket(fd);
    return transfer_messages(
        open, messages, count, SYS_sendmsg,
        [&](const msghdr& message, bool /*is_later*/) { return send_message(open, message, flags); });
}

// Linux looks at the timeout only between messages, so it never ends the wait for the first.
long sys_recvmmsg(Fd fd, mmsghdr* messages, unsigned count, unsigned flags, const timespec* timeout) {
    const OpenSocket open = use_socket(fd);
    if (timeout != nullptr && !is_valid(*timeout)) return -EINVAL;
    const bool waits_once = (flags & MSG_WAITFORONE) != 0 || timeout != nullptr;
    return transfer_messages(open, messages, count, SYS_recvmsg, [&](msghdr& message, bool is_later) {
        return receive_message(
            open, message, (flags & ~unsigned{MSG_WAITFORONE}) | (is_later && waits_once ? MSG_DONTWAIT : 0));
    });
}

}  // namespace reprise::stub
