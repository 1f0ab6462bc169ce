// Built into both the stub and the tracer.
#include "detcore/abi/socket_receive_queue.hpp"

#include "detcore/abi/raw_syscall.hpp"

namespace reprise {
namespace {

// The kernel doubles SO_SNDBUF, and reports a Unix socket writable while at most a quarter is in use.
constexpr int doorbell_buffer_size = 32 << 10;
constexpr uint32_t filler_size = doorbell_buffer_size / 2;

// Each doorbell byte is an edge for epoll, and uses about a kilobyte of that buffer.
constexpr uint32_t max_doorbell_bytes = 4;

size_t get_queue_capacity(const SocketTable& table, const Socket* sender, const Socket& receiver) {
    if (table.blocks.is_low_on_blocks() || sender == nullptr) return BlockPool::block_size;
    return static_cast<size_t>(sender->options.at<SOL_SOCKET, SO_SNDBUF>()) +
           static_cast<size_t>(receiver.options.at<SOL_SOCKET, SO_RCVBUF>());
}

void write_doorbell(SocketTable& table, Fd fd, Socket& receiver, uint32_t size) {
    const long sent = raw_syscall(
        SYS_sendto, {to_word(fd), to_word(table.discard_buffer.data()), size, MSG_NOSIGNAL | MSG_DONTWAIT});
    if (sent > 0) receiver.doorbell_bytes += static_cast<uint32_t>(sent);
}

// Unread bytes count against the sending socket's buffer, so a temporary socket sends them if possible.
void notify_datagram_receiver(SharedState& shared, Fd fd, Socket& receiver) {
    shared.time_slice.activity |= receiver.channels & channel::any_guest;
    if (receiver.is_proxy || receiver.doorbell_bytes >= max_doorbell_bytes) return;
    const long sender_fd = raw_syscall(SYS_socket, {AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC});
    if (raw_syscall(SYS_sendto, {sender_fd >= 0 ? to_word(sender_fd) : to_word(fd), to_word(""), 1,
                                 MSG_NOSIGNAL | MSG_DONTWAIT, to_word(&receiver.autobind_address),
                                 sizeof(AutobindAddress)}) > 0)
        receiver.doorbell_bytes++;
    if (sender_fd >= 0) raw_syscall(SYS_close, {to_word(sender_fd)});
}

void enqueue_error(BlockPool& blocks, Socket& sender, DatagramError failure, std::span<const iovec> content) {
    // What remains of the minimum MTU after the headers of ICMP, UDP and twice IP.
    constexpr uint32_t max_quoted_v4 = 520;
    constexpr uint32_t max_quoted_v6 = 1184;
    failure.size = std::min(failure.size, failure.destination.host.is_v4() ? max_quoted_v4 : max_quoted_v6);
    if (std::cmp_greater_equal(sender.error_queue.size, sender.options.at<SOL_SOCKET, SO_RCVBUF>()) ||
        blocks.get_free_bytes() < sizeof failure + failure.size)
        return;
    blocks.append(sender.error_queue, &failure, sizeof failure);
    blocks.append(sender.error_queue, content, failure.size);
}

}  // namespace

void configure_doorbell(Fd fd) {
    raw_syscall(SYS_setsockopt, {to_word(fd), SOL_SOCKET, SO_SNDBUF, to_word(&doorbell_buffer_size),
                                 sizeof doorbell_buffer_size});
}

size_t get_stream_free_bytes(const SocketTable& table, const Socket& sender, const Socket& receiver) {
    const size_t capacity = get_queue_capacity(table, &sender, receiver);
    if (receiver.has_backpressure || receiver.receive_queue.size >= capacity) return 0;
    return std::min(capacity - receiver.receive_queue.size, table.blocks.get_free_bytes());
}

void apply_backpressure(SocketTable& table, Fd fd, Socket& receiver) {
    if (std::exchange(receiver.has_backpressure, true)) return;
    write_doorbell(table, fd, receiver, filler_size);
    // The kernel frees the filler only when its last byte is read, so a separate byte keeps the socket
    // readable.
    write_doorbell(table, fd, receiver, 1);
}

void notify_stream_receiver(SharedState& shared, Fd fd, const Socket& sender, Socket& receiver,
                            size_t added_size) {
    SocketTable& table = locate_socket_table(shared);
    shared.time_slice.activity |= receiver.channels & channel::any_guest;
    if (get_stream_free_bytes(table, sender, receiver) == 0) return apply_backpressure(table, fd, receiver);
    const size_t size = receiver.receive_queue.size;
    const size_t mark = receiver.low_water_mark;
    const bool reaches_mark = mark > 1 && size >= mark && size - added_size < mark;
    if (receiver.doorbell_bytes < max_doorbell_bytes || reaches_mark) write_doorbell(table, fd, receiver, 1);
}

void consume_stream(SharedState& shared, Fd fd, Socket& receiver, size_t size) {
    SocketTable& table = locate_socket_table(shared);
    table.blocks.drop(receiver.receive_queue, size);
    if (receiver.urgent_mark >= size) {
        *receiver.urgent_mark -= static_cast<uint32_t>(size);
    } else {
        receiver.urgent_mark.reset();
    }
    if (receiver.has_backpressure) {
        if (receiver.receive_queue.size >
            get_queue_capacity(table, table.find(receiver.peer), receiver) / 3 * 2)
            return;
        receiver.has_backpressure = false;
        shared.time_slice.activity |= receiver.channels & channel::any_guest;
    }
    for (const uint32_t keep_count = receiver.receive_queue.size > 0 ? 1 : 0;
         receiver.doorbell_bytes > keep_count;) {
        const size_t surplus =
            std::min<size_t>(receiver.doorbell_bytes - keep_count, table.discard_buffer.size());
        const long received = raw_syscall(
            SYS_recvfrom, {to_word(fd), to_word(table.discard_buffer.data()), surplus, MSG_DONTWAIT});
        receiver.doorbell_bytes =
            received > 0 ? receiver.doorbell_bytes - static_cast<uint32_t>(received) : 0;
    }
}

bool enqueue_datagram(SharedState& shared, Fd fd, Socket& receiver, const DatagramHeader& header,
                      std::span<const iovec> content) {
    BlockPool& blocks = locate_socket_table(shared).blocks;
    const auto capacity = static_cast<size_t>(receiver.options.at<SOL_SOCKET, SO_RCVBUF>());
    if (receiver.receive_queue.size >= capacity || blocks.get_free_bytes() < sizeof header + header.size)
        return false;
    blocks.append(receiver.receive_queue, &header, sizeof header);
    blocks.append(receiver.receive_queue, content, header.size);
    notify_datagram_receiver(shared, fd, receiver);
    return true;
}

void report_datagram_error(SharedState& shared, Fd fd, Socket& sender, DatagramError failure,
                           std::span<const iovec> content) {
    SocketTable& table = locate_socket_table(shared);
    const bool is_corrected = shared.settings.corrections.contains(Correction::socket_features);
    const int receives_errors = failure.destination.host.is_v4()
                                    ? sender.options.at<IPPROTO_IP, IP_RECVERR>()
                                    : sender.options.at<IPPROTO_IPV6, IPV6_RECVERR>();
    if (is_corrected && receives_errors != 0) {
        enqueue_error(table.blocks, sender, failure, content);
    } else if (sender.stage != Socket::Stage::connected) {
        return;
    }
    sender.error = failure.error;
    if (is_corrected) table.add_inexact_socket(sender);
    notify_datagram_receiver(shared, fd, sender);
}

DatagramHeader peek_datagram_header(SocketTable& table, const Socket& receiver) {
    DatagramHeader header{};
    table.blocks.copy(receiver.receive_queue, 0, &header, sizeof header);
    header.size = std::min(header.size, max_datagram_size);
    return header;
}

}  // namespace reprise
