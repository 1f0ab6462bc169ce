// The names of sockets, and the addresses of the machine that the guest sees.
#pragma once

#include <netinet/in.h>
#include <sys/un.h>

#include "detcore/abi/fixed_containers.hpp"

namespace reprise {

// An IPv6 address in the host's byte order. Those of IPv4 are mapped into it.
struct IpAddress {
    uint64_t high, low;
    auto operator<=>(const IpAddress&) const = default;

    static constexpr IpAddress from_v4(uint32_t address) { return {0, uint64_t{0xffff} << 32 | address}; }
    static IpAddress from_network(in_addr address) { return from_v4(__builtin_bswap32(address.s_addr)); }
    static IpAddress from_network(const in6_addr& address) {
        std::array<uint64_t, 2> halves{};
        std::memcpy(halves.data(), &address, sizeof address);
        return {__builtin_bswap64(halves[0]), __builtin_bswap64(halves[1])};
    }

    in_addr to_v4() const { return {__builtin_bswap32(static_cast<uint32_t>(low))}; }
    in6_addr to_v6() const {
        const std::array halves{__builtin_bswap64(high), __builtin_bswap64(low)};
        return __builtin_bit_cast(in6_addr, halves);
    }

    constexpr bool is_v4() const { return high == 0 && low >> 32 == 0xffff; }
    constexpr bool is_wildcard() const { return *this == IpAddress{} || *this == from_v4(0); }
    constexpr bool is_loopback() const { return is_v4() ? (low >> 24 & 0xff) == 127 : high == 0 && low == 1; }
    constexpr bool is_multicast() const { return is_v4() ? (low >> 24 & 0xff) >= 224 : high >> 56 == 0xff; }
};

constexpr IpAddress loopback_v4 = IpAddress::from_v4(INADDR_LOOPBACK);
constexpr IpAddress loopback_v6{0, 1};

// Without these, glibc's AI_ADDRCONFIG would find no address at all. They are 198.51.100.200 and
// 2001:db8::200, from the ranges kept for documentation.
constexpr IpAddress ethernet_v4 = IpAddress::from_v4(0xc63364c8);
constexpr IpAddress ethernet_v6{0x20010db800000000, 0x200};

constexpr int loopback_index = 1;
constexpr int ethernet_index = 2;

constexpr bool is_local_address(IpAddress address) {
    return address.is_loopback() || address == ethernet_v4 || address == ethernet_v6;
}

struct Endpoint {
    IpAddress host;
    uint32_t port;
    bool operator==(const Endpoint&) const = default;
};

constexpr uint32_t dns_port = 53;
constexpr uint32_t max_allowed_endpoints = 1024;

// All zeroes is no name.
struct SocketName {
    IpAddress host;
    uint32_t port;                                        // or netlink's port id
    FixedString<sizeof(sockaddr_un::sun_path) + 1> path;  // an abstract name starts with a zero byte

    Endpoint get_endpoint() const { return {host, port}; }
    bool is_abstract() const { return path.view().starts_with('\0'); }
    bool operator==(const SocketName& other) const {
        return host == other.host && port == other.port && path.view() == other.path.view();
    }
};

// A socket name in sockaddr format.
struct SocketAddress {
    sockaddr_storage bytes;
    socklen_t size;
};

SocketAddress to_socket_address(int family, const SocketName& name);

}  // namespace reprise
