// getsockopt, setsockopt and the ioctls of sockets.
#include <linux/sockios.h>
#include <sys/ioctl.h>

#include <optional>

#include "detcore/stub/net/socket.hpp"

namespace reprise::stub {
namespace {

constexpr std::array<char, 16> congestion_control{"cubic"};

// A Unix socket's buffers and queues are the kernel's, and so are the options that govern them.
bool is_kernel_option(const Socket& socket, int level, int name) {
    if (socket.family != AF_UNIX || level != SOL_SOCKET) return false;
    return name == SO_PEERGROUPS || name == SO_PEEK_OFF ||
           (!socket.uses_receive_queue && (name == SO_SNDBUF || name == SO_SNDBUFFORCE));
}

// Zero if the socket has that level.
long check_level(const Socket& socket, int level) {
    if (level == SOL_SOCKET) return 0;
    if (socket.family == AF_UNIX) return -EOPNOTSUPP;
    if (!socket.is_ip()) return level == SOL_NETLINK && has_socket_features() ? 0 : -ENOPROTOOPT;
    const bool is_supported = level == IPPROTO_IP || level == socket.protocol ||
                              (level == IPPROTO_IPV6 && socket.family == AF_INET6);
    return is_supported ? 0 : -ENOPROTOOPT;
}

// Does not digest the value, since its padding may be uninitialized.
template <typename T>
T read_padded_option_value(const void* bytes, size_t size) {
    if (size < sizeof(T)) finish_syscall(-EINVAL);
    T new_value;
    std::memcpy(&new_value, bytes, sizeof new_value);
    return new_value;
}

template <typename T>
T read_option_value(const void* bytes, size_t size) {
    const T new_value = read_padded_option_value<T>(bytes, size);
    add_to_digest(&new_value, sizeof new_value);
    return new_value;
}

template <typename T>
long copy_option_to_guest(void* to, socklen_t* size, const T& option) {
    *size = std::min<socklen_t>(*size, sizeof option);
    std::memcpy(to, &option, *size);
    add_to_digest(&option, *size);
    return 0;
}

long set_timeout(int64_t& timeout, const timeval& new_value) {
    if (new_value.tv_usec < 0 || new_value.tv_usec >= second / microsecond) return -EDOM;
    timeout = new_value.tv_sec < 0 ? 1 : to_nanoseconds(to_timespec(new_value));
    return 0;
}

// Returns option_rules.size() if the run lacks the option.
size_t find_supported_option_index(int level, int name) {
    const size_t index = find_option_index(level, name);
    return index < first_corrected_option_index || has_socket_features() ? index : option_rules.size();
}

void set_low_water_mark(Socket& socket, int new_value) {
    socket.options.at<SOL_SOCKET, SO_RCVLOWAT>() = new_value < 0 ? INT_MAX : std::max(new_value, 1);
    socket.low_water_mark = static_cast<uint32_t>(socket.options.at<SOL_SOCKET, SO_RCVLOWAT>());
    if (!socket.is_tcp()) return;
    if (socket.has_inexact_doorbell()) get_socket_table().add_inexact_socket(socket);
    // Queued bytes that reach the new mark are an edge.
    if ((socket.epoll.events & (EPOLLET | EPOLLONESHOT)) == EPOLLET &&
        socket.receive_queue.size >= socket.low_water_mark)
        update_epoll_registration(socket, EPOLL_CTL_MOD);
    notify_channels(socket.channels);
}

long set_integer_option(const OpenSocket& open, int level, int name, int new_value) {
    constexpr int min_send_buffer = 4608;
    constexpr int min_receive_buffer = 2304;
    constexpr unsigned max_buffer_size = 4 << 20;
    if (level == SOL_SOCKET && name == SO_RCVLOWAT && has_socket_features()) {
        set_low_water_mark(open.socket, new_value);
        return 0;
    }
    const size_t index = find_supported_option_index(level, name);
    if (index == option_rules.size()) return -ENOPROTOOPT;
    const OptionRule& rule = option_rules[index];
    if (level == SOL_SOCKET && (name == SO_SNDBUF || name == SO_RCVBUF)) {
        new_value =
            std::max(2 * static_cast<int>(std::min(static_cast<unsigned>(new_value), max_buffer_size)),
                     name == SO_SNDBUF ? min_send_buffer : min_receive_buffer);
    } else if (rule.min_value == rule.max_value) {
        new_value = new_value != 0 ? 1 : 0;
    } else if (new_value < rule.min_value || new_value > rule.max_value) {
        return -EINVAL;
    } else if (new_value == -1 && rule.min_value == -1) {
        new_value = rule.default_value;
    }
    if (level == IPPROTO_IPV6 && name == IPV6_V6ONLY && open.socket.local.port != 0) return -EINVAL;
    if (level == SOL_SOCKET && name == SO_PASSCRED && !open.socket.uses_receive_queue)
        check_result(forward_syscall());
    open.socket.options.values[index] = new_value;
    if (level == IPPROTO_UDP && name == UDP_CORK && new_value == 0) uncork_datagram(open);
    if (open.socket.error_queue.size > 0 && new_value == 0 &&
        ((level == IPPROTO_IP && name == IP_RECVERR) || (level == IPPROTO_IPV6 && name == IPV6_RECVERR))) {
        get_socket_table().blocks.clear(open.socket.error_queue);
        drain_doorbell(open);
    }
    return 0;
}

bool is_membership_option(int level, int name) {
    return (level == IPPROTO_IP && (name == IP_ADD_MEMBERSHIP || name == IP_DROP_MEMBERSHIP)) ||
           (level == IPPROTO_IPV6 && (name == IPV6_JOIN_GROUP || name == IPV6_LEAVE_GROUP));
}

IpAddress get_ip_address(const sockaddr_storage& address) {
    if (address.ss_family == AF_INET)
        return IpAddress::from_network(reinterpret_cast<const sockaddr_in&>(address).sin_addr);
    return IpAddress::from_network(reinterpret_cast<const sockaddr_in6&>(address).sin6_addr);
}

// Nothing if the option does not join or leave a multicast group.
std::optional<long> try_set_membership(const Socket& socket, int level, int name, const void* bytes,
                                       size_t size) {
    if (level != IPPROTO_IP && level != IPPROTO_IPV6) return std::nullopt;
    if (name == MCAST_JOIN_GROUP || name == MCAST_LEAVE_GROUP) {
        const auto request = read_padded_option_value<group_req>(bytes, size);
        return set_group_membership(socket, get_ip_address(request.gr_group), {}, name == MCAST_JOIN_GROUP);
    }
    if (name == MCAST_JOIN_SOURCE_GROUP || name == MCAST_LEAVE_SOURCE_GROUP) {
        const auto request = read_padded_option_value<group_source_req>(bytes, size);
        return set_group_membership(socket, get_ip_address(request.gsr_group),
                                    get_ip_address(request.gsr_source), name == MCAST_JOIN_SOURCE_GROUP);
    }
    if (level == IPPROTO_IP && (name == IP_ADD_SOURCE_MEMBERSHIP || name == IP_DROP_SOURCE_MEMBERSHIP)) {
        const auto request = read_option_value<ip_mreq_source>(bytes, size);
        return set_group_membership(socket, IpAddress::from_network(request.imr_multiaddr),
                                    IpAddress::from_network(request.imr_sourceaddr),
                                    name == IP_ADD_SOURCE_MEMBERSHIP);
    }
    if (!is_membership_option(level, name)) return std::nullopt;
    const IpAddress group =
        level == IPPROTO_IP
            ? IpAddress::from_network(read_option_value<ip_mreq>(bytes, size).imr_multiaddr)
            : IpAddress::from_network(read_option_value<ipv6_mreq>(bytes, size).ipv6mr_multiaddr);
    return set_group_membership(socket, group, {}, name == IP_ADD_MEMBERSHIP || name == IPV6_JOIN_GROUP);
}

tcp_info make_tcp_info(const Socket& socket) {
    tcp_info info;
    std::memset(&info, 0, sizeof info);
    info.tcpi_state = get_socket_table().get_tcp_state(socket);
    info.tcpi_snd_mss = info.tcpi_rcv_mss =
        static_cast<uint32_t>(socket.options.at<IPPROTO_TCP, TCP_MAXSEG>());
    info.tcpi_pmtu = UINT16_MAX;
    info.tcpi_snd_cwnd = 10;
    return info;
}

int count_unread_bytes(const Socket& socket) {
    if (socket.stage == Socket::Stage::listening) finish_syscall(-EINVAL);
    const bool is_whole = socket.is_stream() || socket.receive_queue.size == 0;
    return static_cast<int>(is_whole ? socket.receive_queue.size
                                     : peek_datagram_header(get_socket_table(), socket).size);
}

}  // namespace

long sys_setsockopt(Fd fd, int level, int name, const void* bytes, int option_size) {
    const OpenSocket open = use_socket(fd);
    if (option_size < 0) return -EINVAL;
    const auto size = static_cast<size_t>(option_size);
    if (is_kernel_option(open.socket, level, name)) {
        notify_channels(open.socket.channels);
        return forward_syscall();
    }
    check_result(check_level(open.socket, level));
    if (level == SOL_SOCKET) {
        switch (name) {
            case SO_RCVTIMEO:
                return set_timeout(open.file.receive_timeout, read_option_value<timeval>(bytes, size));
            case SO_SNDTIMEO:
                return set_timeout(open.file.send_timeout, read_option_value<timeval>(bytes, size));
            case SO_LINGER:
                open.socket.options.linger_option = read_option_value<linger>(bytes, size);
                return 0;
            case SO_SNDBUFFORCE: name = SO_SNDBUF; break;
            case SO_RCVBUFFORCE: name = SO_RCVBUF; break;
            case SO_BINDTODEVICE: return 0;
            default: break;
        }
    }
    if (has_socket_features()) {
        if (const std::optional<long> result = try_set_membership(open.socket, level, name, bytes, size))
            return *result;
        // No packet has IP options, and no link or address ever changes.
        if ((level == IPPROTO_IP && name == IP_OPTIONS) ||
            (level == SOL_NETLINK && (name == NETLINK_ADD_MEMBERSHIP || name == NETLINK_DROP_MEMBERSHIP)))
            return 0;
    }
    if (is_membership_option(level, name) || (level == IPPROTO_TCP && name == TCP_CONGESTION)) return 0;
    const bool is_byte = level == IPPROTO_IP && size < sizeof(int);
    return set_integer_option(
        open, level, name,
        is_byte ? read_option_value<uint8_t>(bytes, size) : read_option_value<int>(bytes, size));
}

long sys_getsockopt(Fd fd, int level, int name, void* to, socklen_t* size) {
    const OpenSocket open = use_socket(fd);
    const Socket& socket = open.socket;
    if (static_cast<int>(*size) < 0) return -EINVAL;
    if (is_kernel_option(socket, level, name)) {
        check_result(forward_syscall());
        add_to_digest(to, *size);
        return 0;
    }
    check_result(check_level(socket, level));
    const auto reply = [&](const auto& option) { return copy_option_to_guest(to, size, option); };
    if (level == SOL_SOCKET) {
        switch (name) {
            case SO_DOMAIN: return reply(socket.family);
            case SO_TYPE: return reply(socket.type);
            case SO_PROTOCOL: return reply(socket.protocol);
            case SO_ACCEPTCONN: return reply(int{socket.stage == Socket::Stage::listening});
            case SO_ERROR: return reply(static_cast<int>(-take_error(open)));
            case SO_PEERCRED: return reply(socket.peer_credentials);
            case SO_COOKIE: return reply(socket.serial);
            case SO_LINGER: return reply(socket.options.linger_option);
            case SO_SNDLOWAT: return reply(1);
            case SO_RCVTIMEO: return reply(to_timeval(open.file.receive_timeout));
            case SO_SNDTIMEO: return reply(to_timeval(open.file.send_timeout));
            case SO_BINDTODEVICE: return *size = 0;
            default: break;
        }
    }
    if (level == IPPROTO_TCP && name == TCP_INFO) return reply(make_tcp_info(socket));
    if (level == IPPROTO_TCP && name == TCP_CONGESTION) return reply(congestion_control);
    if (level == IPPROTO_IP && name == IP_OPTIONS) return *size = 0;
    if ((level == IPPROTO_IP && name == IP_MTU) || (level == IPPROTO_IPV6 && name == IPV6_MTU))
        return socket.stage == Socket::Stage::connected ? reply(int{UINT16_MAX}) : -ENOTCONN;
    const size_t index = find_supported_option_index(level, name);
    return index < option_rules.size() ? reply(socket.options.values[index]) : -ENOPROTOOPT;
}

long handle_socket_ioctl(Fd fd, unsigned request, void* argument) {
    const auto [_, file, socket] = use_socket(fd);
    if (request != SIOCINQ && request != SIOCOUTQ && request != SIOCOUTQNSD && request != SIOCATMARK)
        return handle_interface_ioctl(request, argument);
    int reply = 0;
    if (!socket.uses_receive_queue) {
        check_result(host_syscall(SYS_ioctl, fd, request, &reply));
    } else if (request == SIOCINQ) {
        reply = count_unread_bytes(socket);
        socket.was_peeked = true;
        if (reply == 0) request_input(file.inputs);
    } else if (request == SIOCATMARK) {
        reply =
            socket.urgent_mark == 0U || (socket.has_urgent_byte && socket.receive_queue.size == 0) ? 1 : 0;
    }
    return copy_to_guest(static_cast<int*>(argument), reply);
}

}  // namespace reprise::stub
