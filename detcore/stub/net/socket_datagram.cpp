// Receiving the datagrams that go through receive queues, and the errors of those that were sent.
#include <linux/errqueue.h>
#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>

#include "detcore/stub/net/socket.hpp"

namespace reprise::stub {
namespace {

// The offender is the destination itself, which reports that its port is unreachable.
void add_error_control(const Socket& socket, const DatagramError& failure, msghdr& message) {
    const IpAddress host = failure.destination.host;
    const SocketAddress offender = to_socket_address(socket.family, {host});
    struct {
        sock_extended_err error;
        sockaddr_in6 offender;
    } control{};
    control.error.ee_errno = static_cast<uint32_t>(failure.error);
    control.error.ee_origin = host.is_v4() ? SO_EE_ORIGIN_ICMP : SO_EE_ORIGIN_ICMP6;
    control.error.ee_type = host.is_v4() ? ICMP_DEST_UNREACH : ICMP6_DST_UNREACH;
    if (failure.error == ECONNREFUSED)
        control.error.ee_code = host.is_v4() ? ICMP_PORT_UNREACH : ICMP6_DST_UNREACH_NOPORT;
    std::memcpy(&control.offender, &offender.bytes, sizeof control.offender);
    const bool is_v4 = socket.family == AF_INET;
    append_control(message, std::exchange(message.msg_controllen, 0), is_v4 ? SOL_IP : SOL_IPV6,
                   is_v4 ? IP_RECVERR : IPV6_RECVERR,
                   view_bytes(control).first(sizeof control.error + offender.size));
}

}  // namespace

void drain_doorbell(const OpenSocket& open) {
    Socket& socket = open.socket;
    for (const uint32_t keep_count = socket.receive_queue.size > 0 || socket.has_error() ? 1 : 0;
         socket.doorbell_bytes > keep_count; socket.doorbell_bytes--)
        host_syscall(SYS_recvfrom, open.fd, nullptr, 0, 0, nullptr, nullptr);
}

void add_requested_controls(const Socket& socket, const DatagramHeader& datagram, msghdr& message,
                            size_t capacity) {
    const auto add = [&](int is_enabled, int level, int type, const auto& data) {
        if (is_enabled != 0) append_control(message, capacity, level, type, view_bytes(data));
    };
    const SocketOptions& options = socket.options;
    const int64_t time = value(datagram.time + get_settings().epoch);
    add(options.at<SOL_SOCKET, SO_TIMESTAMP>(), SOL_SOCKET, SCM_TIMESTAMP, to_timeval(time));
    add(options.at<SOL_SOCKET, SO_TIMESTAMPNS>(), SOL_SOCKET, SCM_TIMESTAMPNS, to_timespec(time));

    const IpAddress to = datagram.destination;
    const uint16_t port = __builtin_bswap16(static_cast<uint16_t>(socket.local.port));
    const int interface = to.is_loopback() ? loopback_index : ethernet_index;
    add(options.at<IPPROTO_IPV6, IPV6_RECVPKTINFO>(), IPPROTO_IPV6, IPV6_PKTINFO,
        in6_pktinfo{to.to_v6(), static_cast<unsigned>(interface)});
    if (to.is_v4()) {
        add(options.at<IPPROTO_IP, IP_PKTINFO>(), IPPROTO_IP, IP_PKTINFO,
            in_pktinfo{interface, to.to_v4(), to.to_v4()});
        add(options.at<IPPROTO_IP, IP_RECVTTL>(), IPPROTO_IP, IP_TTL, int{datagram.hop_limit});
        add(options.at<IPPROTO_IP, IP_RECVTOS>(), IPPROTO_IP, IP_TOS, datagram.traffic_class);
        add(options.at<IPPROTO_IP, IP_RECVORIGDSTADDR>(), IPPROTO_IP, IP_ORIGDSTADDR,
            sockaddr_in{AF_INET, port, to.to_v4()});
    } else {
        add(options.at<IPPROTO_IPV6, IPV6_RECVHOPLIMIT>(), IPPROTO_IPV6, IPV6_HOPLIMIT,
            int{datagram.hop_limit});
        add(options.at<IPPROTO_IPV6, IPV6_RECVTCLASS>(), IPPROTO_IPV6, IPV6_TCLASS,
            int{datagram.traffic_class});
        add(options.at<IPPROTO_IPV6, IPV6_RECVORIGDSTADDR>(), IPPROTO_IPV6, IPV6_ORIGDSTADDR,
            sockaddr_in6{AF_INET6, port, 0, to.to_v6()});
    }
}

long receive_datagram_error(const OpenSocket& open, msghdr& message) {
    Socket& socket = open.socket;
    BlockPool& blocks = get_socket_table().blocks;
    DatagramError failure{};
    if (socket.error_queue.size == 0) return -EAGAIN;
    blocks.copy(socket.error_queue, 0, &failure, sizeof failure);
    const size_t copied =
        copy_from_queue(socket.error_queue, sizeof failure, failure.size, make_buffers(message));
    message.msg_flags = MSG_ERRQUEUE | (copied < failure.size ? MSG_TRUNC : 0);
    if (message.msg_name != nullptr)
        copy_name_to_guest(socket, {failure.destination.host, failure.destination.port}, message.msg_name,
                           &message.msg_namelen);
    add_error_control(socket, failure, message);
    blocks.drop(socket.error_queue, sizeof failure + failure.size);

    DatagramError next{};
    if (socket.error_queue.size > 0) blocks.copy(socket.error_queue, 0, &next, sizeof next);
    socket.error = next.error;
    drain_doorbell(open);
    return static_cast<long>(copied);
}

long receive_datagram(const OpenSocket& open, msghdr& message, unsigned flags) {
    Socket& socket = open.socket;
    if (socket.error != 0) return take_error(open);
    if (socket.receive_queue.size == 0) {
        drain_doorbell(open);
        return -EAGAIN;
    }
    const DatagramHeader datagram = peek_datagram_header(get_socket_table(), socket);
    set_event_peer(open.file, datagram.sender);
    const size_t copied =
        copy_from_queue(socket.receive_queue, sizeof datagram, datagram.size, make_buffers(message));
    message.msg_flags = copied < datagram.size ? MSG_TRUNC : 0;
    if (message.msg_name != nullptr)
        copy_name_to_guest(socket, datagram.sender, message.msg_name, &message.msg_namelen);
    add_requested_controls(socket, datagram, message, std::exchange(message.msg_controllen, 0));
    if ((flags & MSG_PEEK) == 0) {
        get_socket_table().blocks.drop(socket.receive_queue, sizeof datagram + datagram.size);
        drain_doorbell(open);
    }
    return static_cast<long>((flags & MSG_TRUNC) != 0 ? datagram.size : copied);
}

}  // namespace reprise::stub
