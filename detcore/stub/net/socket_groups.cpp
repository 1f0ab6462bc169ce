// Multicast groups and broadcast addresses. The two interfaces count as one link.
#include <algorithm>

#include "detcore/abi/network_interfaces.hpp"
#include "detcore/stub/net/socket.hpp"

namespace reprise::stub {
namespace {

constexpr IpAddress loopback_broadcast = IpAddress::from_v4(0x7fff'ffff);

bool is_membership_of(const GroupMembership& membership, const Socket& socket, IpAddress group) {
    return membership.socket.serial == socket.serial && membership.group == group;
}

}  // namespace

bool is_group_address(IpAddress address) {
    const IpAddress ethernet_broadcast = interfaces.back().get_broadcast_address();
    return is_corrected(Correction::socket_features) &&
           (address.is_multicast() || address == IpAddress::from_v4(INADDR_BROADCAST) ||
            address == loopback_broadcast || address == ethernet_broadcast);
}

bool is_internal_group(IpAddress address) {
    SocketTable& table = get_socket_table();
    const bool is_allowed = table.allowed_endpoints.empty()
                                ? table.has_external_access()
                                : std::ranges::contains(table.allowed_endpoints, address, &Endpoint::host);
    return is_group_address(address) && (!is_allowed || address == loopback_broadcast);
}

// By default a socket that has not joined a group receives it if any socket on the machine has.
bool receives_group(const Socket& socket, IpAddress group, IpAddress source) {
    auto& memberships = get_socket_table().memberships;
    const int receives_all = group.is_v4() ? socket.options.at<IPPROTO_IP, IP_MULTICAST_ALL>()
                                           : socket.options.at<IPPROTO_IPV6, IPV6_MULTICAST_ALL>();
    const bool follows_others =
        receives_all != 0 && std::ranges::none_of(memberships, [&](const GroupMembership& each) {
            return is_membership_of(each, socket, group);
        });
    return std::ranges::any_of(memberships, [&](const GroupMembership& each) {
        const Socket* member = get_socket_table().find(each.socket);
        return each.group == group && (each.source.is_wildcard() || each.source == source) &&
               member != nullptr && (follows_others || member == &socket);
    });
}

long set_group_membership(const Socket& socket, IpAddress group, IpAddress source, bool joins) {
    if (!group.is_multicast()) return -EINVAL;
    auto& memberships = get_socket_table().memberships;
    memberships.erase_if(
        [](const GroupMembership& each) { return get_socket_table().find(each.socket) == nullptr; });
    const auto is_match = [&](const GroupMembership& each) {
        return is_membership_of(each, socket, group) && (source.is_wildcard() || each.source == source);
    };
    if (std::ranges::any_of(memberships, is_match)) {
        if (joins) return source.is_wildcard() ? -EADDRINUSE : -EADDRNOTAVAIL;
        memberships.erase_if(is_match);
        return 0;
    }
    if (!joins) return -EADDRNOTAVAIL;
    if (memberships.full()) return -ENOBUFS;
    memberships.push_back({get_socket_table().make_ref(socket), group, source});
    return 0;
}

}  // namespace reprise::stub
