// Sending the datagrams that go through receive queues: UDP, netlink, and all external ones.
#include "detcore/stub/net/socket.hpp"

namespace reprise::stub {
namespace {

constexpr size_t max_udp_v4_size = 65507;
constexpr size_t max_udp_v6_size = 65527;

// The fields that IP's header would have, from the socket's options and the sender's control messages.
void fill_ip_header(DatagramHeader& datagram, const Socket& socket, const msghdr& message) {
    const SocketOptions& options = socket.options;
    const bool is_v4 = datagram.destination.is_v4();
    const int level = is_v4 ? IPPROTO_IP : IPPROTO_IPV6;
    int hop_limit = is_v4 ? options.at<IPPROTO_IP, IP_TTL>() : options.at<IPPROTO_IPV6, IPV6_UNICAST_HOPS>();
    int traffic_class = is_v4 ? options.at<IPPROTO_IP, IP_TOS>() : options.at<IPPROTO_IPV6, IPV6_TCLASS>();
    datagram.sender.host = select_source_address(socket, datagram.destination);
    const bool is_well_formed = for_each_control(message, [&](const cmsghdr& header, std::span<char> data) {
        if (header.cmsg_level != level) return;
        int* field = header.cmsg_type == (is_v4 ? IP_TTL : IPV6_HOPLIMIT) ? &hop_limit
                     : header.cmsg_type == (is_v4 ? IP_TOS : IPV6_TCLASS) ? &traffic_class
                                                                          : nullptr;
        if (field == nullptr) return;
        if (data.size() != sizeof(int) && (!is_v4 || data.size() != 1)) finish_syscall(-EINVAL);
        int option = 0;
        std::memcpy(&option, data.data(), data.size());
        if (option < -1 || option > UINT8_MAX) finish_syscall(-EINVAL);
        if (option >= 0) *field = option;
    });
    if (!is_well_formed) finish_syscall(-EINVAL);
    datagram.hop_limit = static_cast<uint8_t>(hop_limit);
    datagram.traffic_class = static_cast<uint8_t>(traffic_class);
}

SocketName get_destination(const Socket& socket, const msghdr& message) {
    if (message.msg_name == nullptr || message.msg_namelen == 0) {
        if (socket.stage != Socket::Stage::connected)
            finish_syscall(socket.is_ip() ? -EDESTADDRREQ : -ENOTCONN);
        return socket.remote;
    }
    SocketName destination = read_name(socket, message.msg_name, message.msg_namelen);
    if (!socket.is_ip()) return destination;
    if (destination.port == 0) finish_syscall(-EINVAL);
    destination.host = resolve_destination(destination.host);
    return destination;
}

// Precedes the bytes in Socket::corked_datagram. The first call of a corked sequence sets it.
struct OutgoingDatagram {
    SocketName destination;
    DatagramHeader header;
    uint32_t segment_size;  // of UDP_SEGMENT; zero sends one datagram
};

uint32_t get_segment_size(const Socket& socket, const msghdr& message) {
    auto segment_size = static_cast<uint16_t>(socket.options.at<IPPROTO_UDP, UDP_SEGMENT>());
    for_each_control(message, [&](const cmsghdr& header, std::span<char> data) {
        if (header.cmsg_level != SOL_UDP || header.cmsg_type != UDP_SEGMENT || !has_socket_features()) return;
        if (data.size() != sizeof segment_size) finish_syscall(-EINVAL);
        std::memcpy(&segment_size, data.data(), data.size());
    });
    return segment_size;
}

size_t get_max_size(const Socket& socket, const SocketName& destination) {
    return !socket.is_ip() ? max_datagram_size : destination.host.is_v4() ? max_udp_v4_size : max_udp_v6_size;
}

// Returns zero or an error.
long deliver_datagram(const OpenSocket& open, const SocketName& destination, const DatagramHeader& datagram,
                      Buffers content) {
    Socket& socket = open.socket;
    if (socket.is_ip() && is_group_address(destination.host)) {
        if (get_current_thread().wait.attempts == 0) send_to_group(open, destination, datagram, content);
        if (is_internal_group(destination.host)) return 0;
    }
    const Route route = socket.is_ip() ? find_route(socket, destination) : Route{};
    if (route.receiver != nullptr) {
        enqueue_datagram(get_shared_state(), open.fd, *route.receiver, datagram, content);
        return 0;
    }
    const long error = check_external_route(socket, destination, route);
    if (error == -ECONNREFUSED) {
        report_datagram_error(get_shared_state(), open.fd, socket,
                              {destination.get_endpoint(), ECONNREFUSED, datagram.size}, content);
        return 0;
    }
    if (error != 0) return error;
    // The tracer drains a proxy's receive queue after this time slice.
    return enqueue_datagram(get_shared_state(), open.fd, get_or_create_proxy(open, destination), datagram,
                            content)
               ? 0
               : -EAGAIN;
}

// Sends the corked bytes and then `tail`, as one datagram or its segments. After EAGAIN they are still
// corked.
long send_corked(const OpenSocket& open, Buffers tail) {
    constexpr size_t max_segment_count = 128;
    BlockPool::Queue& corked = open.socket.corked_datagram;
    BlockPool& blocks = get_socket_table().blocks;
    auto& bytes = get_socket_table().datagram_buffer;
    OutgoingDatagram outgoing{};
    blocks.copy(corked, 0, &outgoing, sizeof outgoing);
    size_t size = std::min(corked.size - sizeof outgoing, bytes.size());
    blocks.copy(corked, sizeof outgoing, bytes.data(), size);
    const size_t corked_size = size;
    for (const iovec& part : tail) {
        const size_t part_size = std::min(part.iov_len, bytes.size() - size);
        std::memcpy(bytes.data() + size, part.iov_base, part_size);
        size += part_size;
    }
    blocks.clear(corked);

    const size_t segment_size = outgoing.segment_size != 0 ? outgoing.segment_size : bytes.size();
    if (size > segment_size * max_segment_count) return -EINVAL;
    outgoing.header.time = get_shared_state().now;
    for (size_t offset = 0; offset < std::max<size_t>(size, 1); offset += segment_size) {
        const iovec segment{bytes.data() + offset, std::min(segment_size, size - offset)};
        outgoing.header.size = static_cast<uint32_t>(segment.iov_len);
        const long result = deliver_datagram(open, outgoing.destination, outgoing.header, {&segment, 1});
        if (result == 0 || offset > 0) continue;
        if (result == -EAGAIN && corked_size > 0) {
            blocks.append(corked, &outgoing, sizeof outgoing);
            blocks.append(corked, bytes.data(), corked_size);
        }
        return result;
    }
    return 0;
}

// Adds `content` to the corked datagram, and sends that unless `keeps_cork`. An error discards it.
long append_to_corked(const OpenSocket& open, Buffers content, bool keeps_cork) {
    BlockPool::Queue& corked = open.socket.corked_datagram;
    BlockPool& blocks = get_socket_table().blocks;
    const size_t size = get_total_size(content);
    OutgoingDatagram outgoing{};
    blocks.copy(corked, 0, &outgoing, sizeof outgoing);
    const bool is_too_large =
        corked.size - sizeof outgoing + size > get_max_size(open.socket, outgoing.destination);
    if (is_too_large || blocks.get_free_bytes() < size) {
        blocks.clear(corked);
        return is_too_large ? -EMSGSIZE : -ENOBUFS;
    }
    prefault_buffers(content, size);
    if (keeps_cork) blocks.append(corked, content, size);
    const long result = keeps_cork ? 0 : send_corked(open, content);
    return result < 0 ? result : static_cast<long>(size);
}

}  // namespace

void uncork_datagram(const OpenSocket& open) {
    if (open.socket.corked_datagram.size == 0) return;
    send_corked(open, {});
    get_socket_table().blocks.clear(open.socket.corked_datagram);
}

long send_datagram(const OpenSocket& open, const msghdr& message, unsigned flags) {
    Socket& socket = open.socket;
    const Buffers content = make_buffers(message);
    if ((flags & MSG_OOB) != 0) return -EOPNOTSUPP;
    if (socket.family == AF_NETLINK) return handle_netlink_request(open, content);
    const bool keeps_cork = socket.is_ip() && has_socket_features() &&
                            ((flags & MSG_MORE) != 0 || socket.options.at<IPPROTO_UDP, UDP_CORK>() != 0);
    if (socket.corked_datagram.size > 0) return append_to_corked(open, content, keeps_cork);

    if (socket.is_ip()) bind_implicitly(open);
    OutgoingDatagram outgoing{get_destination(socket, message)};
    const size_t size = get_total_size(content);
    if (size > get_max_size(socket, outgoing.destination)) return -EMSGSIZE;
    if (socket.error != 0) return take_error(open);
    if (socket.shut_for_writing) return -EPIPE;
    prefault_buffers(content, size);
    outgoing.header = {socket.local, outgoing.destination.host, get_shared_state().now,
                       static_cast<uint32_t>(size)};
    if (socket.is_ip()) {
        fill_ip_header(outgoing.header, socket, message);
        outgoing.segment_size = get_segment_size(socket, message);
    }
    if (keeps_cork || outgoing.segment_size != 0) {
        if (get_socket_table().blocks.get_free_bytes() < sizeof outgoing) return -ENOBUFS;
        get_socket_table().blocks.append(socket.corked_datagram, &outgoing, sizeof outgoing);
        return append_to_corked(open, content, keeps_cork);
    }
    const long result = deliver_datagram(open, outgoing.destination, outgoing.header, content);
    return result < 0 ? result : static_cast<long>(size);
}

}  // namespace reprise::stub
