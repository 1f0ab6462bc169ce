// The integer-valued socket options. Most have no effect, as packets are never lost or delayed.
#pragma once

#include <linux/netlink.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>

#include <algorithm>
#include <array>
#include <climits>

namespace reprise {

// No header has these two.
constexpr int udplite_sent_coverage = 10;
constexpr int udplite_received_coverage = 11;

struct OptionRule {
    int level, name;
    int default_value = 0;
    int min_value = 0, max_value = 0;  // if equal, the option is a boolean
};

// A value of -1, where allowed, restores the default.
constexpr auto option_rules = std::to_array<OptionRule>({
    {SOL_SOCKET, SO_SNDBUF, 212992, INT_MIN, INT_MAX},
    {SOL_SOCKET, SO_RCVBUF, 212992, INT_MIN, INT_MAX},
    {SOL_SOCKET, SO_REUSEADDR},
    {SOL_SOCKET, SO_REUSEPORT},
    {SOL_SOCKET, SO_KEEPALIVE},
    {SOL_SOCKET, SO_BROADCAST},
    {SOL_SOCKET, SO_DONTROUTE},
    {SOL_SOCKET, SO_DEBUG},
    {SOL_SOCKET, SO_OOBINLINE},
    {SOL_SOCKET, SO_NO_CHECK},
    {SOL_SOCKET, SO_PASSCRED},
    {SOL_SOCKET, SO_TIMESTAMP},
    {SOL_SOCKET, SO_TIMESTAMPNS},
    {SOL_SOCKET, SO_RXQ_OVFL},
    {SOL_SOCKET, SO_BUSY_POLL, 0, 0, INT_MAX},
    {SOL_SOCKET, SO_INCOMING_CPU, -1, INT_MIN, INT_MAX},
    {SOL_SOCKET, SO_MAX_PACING_RATE, -1, INT_MIN, INT_MAX},
    {SOL_SOCKET, SO_PRIORITY, 0, 0, INT_MAX},
    {SOL_SOCKET, SO_MARK, 0, INT_MIN, INT_MAX},
    {SOL_SOCKET, SO_RCVLOWAT, 1, -1, INT_MAX},
    {IPPROTO_TCP, TCP_NODELAY},
    {IPPROTO_TCP, TCP_CORK},
    {IPPROTO_TCP, TCP_THIN_LINEAR_TIMEOUTS},
    {IPPROTO_TCP, TCP_FASTOPEN_CONNECT},
    {IPPROTO_TCP, TCP_QUICKACK, 1},
    {IPPROTO_TCP, TCP_MAXSEG, 32768, 0, 32767},
    {IPPROTO_TCP, TCP_KEEPIDLE, 7200, 1, 32767},
    {IPPROTO_TCP, TCP_KEEPINTVL, 75, 1, 32767},
    {IPPROTO_TCP, TCP_KEEPCNT, 9, 1, 127},
    {IPPROTO_TCP, TCP_SYNCNT, 6, 1, 127},
    {IPPROTO_TCP, TCP_LINGER2, 60, INT_MIN, INT_MAX},
    {IPPROTO_TCP, TCP_DEFER_ACCEPT, 0, INT_MIN, INT_MAX},
    {IPPROTO_TCP, TCP_WINDOW_CLAMP, 0, 0, INT_MAX},
    {IPPROTO_TCP, TCP_USER_TIMEOUT, 0, 0, INT_MAX},
    {IPPROTO_TCP, TCP_FASTOPEN, 0, 0, INT_MAX},
    {IPPROTO_TCP, TCP_NOTSENT_LOWAT, 0, INT_MIN, INT_MAX},
    {IPPROTO_UDPLITE, udplite_sent_coverage, 0, 0, UINT16_MAX},
    {IPPROTO_UDPLITE, udplite_received_coverage, 0, 0, UINT16_MAX},
    {IPPROTO_IP, IP_TOS, 0, 0, 255},
    {IPPROTO_IP, IP_TTL, 64, -1, 255},
    {IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_WANT, 0, IP_PMTUDISC_OMIT},
    {IPPROTO_IP, IP_PKTINFO},
    {IPPROTO_IP, IP_RECVTTL},
    {IPPROTO_IP, IP_RECVTOS},
    {IPPROTO_IP, IP_RECVERR},
    {IPPROTO_IP, IP_FREEBIND},
    {IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT},
    {IPPROTO_IP, IP_MULTICAST_TTL, 1, -1, 255},
    {IPPROTO_IP, IP_MULTICAST_LOOP, 1},
    {IPPROTO_IP, IP_MULTICAST_ALL, 1},
    {IPPROTO_IP, IP_MULTICAST_IF, 0, INT_MIN, INT_MAX},
    {IPPROTO_IPV6, IPV6_V6ONLY},
    {IPPROTO_IPV6, IPV6_TCLASS, 0, -1, 255},
    {IPPROTO_IPV6, IPV6_UNICAST_HOPS, 64, -1, 255},
    {IPPROTO_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_WANT, 0, IPV6_PMTUDISC_OMIT},
    {IPPROTO_IPV6, IPV6_DONTFRAG},
    {IPPROTO_IPV6, IPV6_RECVPKTINFO},
    {IPPROTO_IPV6, IPV6_RECVHOPLIMIT},
    {IPPROTO_IPV6, IPV6_RECVTCLASS},
    {IPPROTO_IPV6, IPV6_RECVERR},
    {IPPROTO_IPV6, IPV6_MULTICAST_HOPS, 1, -1, 255},
    {IPPROTO_IPV6, IPV6_MULTICAST_LOOP, 1},
    {IPPROTO_IPV6, IPV6_MULTICAST_ALL, 1},
    {IPPROTO_IPV6, IPV6_MULTICAST_IF, 0, 0, INT_MAX},

    // From here on they need Correction::socket_features.
    {SOL_SOCKET, SO_PASSSEC},
    {SOL_SOCKET, SO_LOCK_FILTER},
    {SOL_SOCKET, SO_BINDTOIFINDEX, 0, 0, INT_MAX},
    {SOL_SOCKET, SO_TXREHASH, 1, -1, 1},
    {IPPROTO_TCP, TCP_THIN_DUPACK},
    {IPPROTO_TCP, TCP_SAVE_SYN, 0, 0, 2},
    {IPPROTO_TCP, TCP_FASTOPEN_NO_COOKIE},
    {IPPROTO_TCP, TCP_INQ},
    {IPPROTO_UDP, UDP_CORK},
    {IPPROTO_UDP, UDP_SEGMENT, 0, 0, UINT16_MAX},
    {IPPROTO_UDP, UDP_GRO},
    {IPPROTO_UDP, UDP_NO_CHECK6_TX},
    {IPPROTO_UDP, UDP_NO_CHECK6_RX},
    {IPPROTO_IP, IP_RECVOPTS},
    {IPPROTO_IP, IP_RETOPTS},
    {IPPROTO_IP, IP_PASSSEC},
    {IPPROTO_IP, IP_RECVORIGDSTADDR},
    {IPPROTO_IP, IP_RECVFRAGSIZE},
    {IPPROTO_IP, IP_RECVERR_RFC4884},
    {IPPROTO_IP, IP_MINTTL, 0, 0, 255},
    {IPPROTO_IP, IP_UNICAST_IF, 0, INT_MIN, INT_MAX},
    {IPPROTO_IPV6, IPV6_RECVHOPOPTS},
    {IPPROTO_IPV6, IPV6_RECVRTHDR},
    {IPPROTO_IPV6, IPV6_RECVDSTOPTS},
    {IPPROTO_IPV6, IPV6_RECVPATHMTU},
    {IPPROTO_IPV6, IPV6_RECVORIGDSTADDR},
    {IPPROTO_IPV6, IPV6_RECVFRAGSIZE},
    {IPPROTO_IPV6, IPV6_RECVERR_RFC4884},
    {IPPROTO_IPV6, IPV6_AUTOFLOWLABEL, 1},
    {IPPROTO_IPV6, IPV6_FREEBIND},
    {IPPROTO_IPV6, IPV6_MINHOPCOUNT, 0, 0, 255},
    {IPPROTO_IPV6, IPV6_UNICAST_IF, 0, INT_MIN, INT_MAX},
    {IPPROTO_IPV6, IPV6_MTU, 0, 0, INT_MAX},
    {SOL_NETLINK, NETLINK_BROADCAST_ERROR},
    {SOL_NETLINK, NETLINK_NO_ENOBUFS},
    {SOL_NETLINK, NETLINK_CAP_ACK},
    {SOL_NETLINK, NETLINK_EXT_ACK},
    {SOL_NETLINK, NETLINK_GET_STRICT_CHK},
});

// Returns option_rules.size() if the option has no rule.
constexpr size_t find_option_index(int level, int name) {
    size_t index = 0;
    while (index < option_rules.size() &&
           (option_rules[index].level != level || option_rules[index].name != name))
        index++;
    return index;
}

constexpr size_t first_corrected_option_index = find_option_index(SOL_SOCKET, SO_PASSSEC);

struct SocketOptions {
    std::array<int, option_rules.size()> values;
    linger linger_option;

    template <int level, int name>
    int& at() {
        return std::get<find_option_index(level, name)>(values);
    }
    template <int level, int name>
    int at() const {
        return std::get<find_option_index(level, name)>(values);
    }
};

}  // namespace reprise
