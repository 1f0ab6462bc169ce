// The guest's two network interfaces.
#pragma once

#include <net/if.h>
#include <net/if_arp.h>

#include "detcore/abi/socket_address.hpp"

namespace reprise {

struct NetworkInterface {
    int index;
    std::array<char, IFNAMSIZ> name;
    uint16_t type;
    int mtu;
    std::array<uint8_t, 6> mac_address;
    IpAddress v4, v6;
    uint8_t v4_prefix, v6_prefix;

    bool is_loopback() const { return index == loopback_index; }
    uint32_t get_v4_netmask() const { return ~uint32_t{0} << (32 - v4_prefix); }
    IpAddress get_broadcast_address() const {
        return IpAddress::from_v4(is_loopback() ? 0 : static_cast<uint32_t>(v4.low) | ~get_v4_netmask());
    }

    // Under --network=local, eth0 has no carrier.
    unsigned get_flags(bool has_external_access) const {
        if (is_loopback()) return IFF_UP | IFF_LOOPBACK | IFF_RUNNING;
        return IFF_UP | IFF_BROADCAST | IFF_MULTICAST | (has_external_access ? IFF_RUNNING : 0);
    }
};

constexpr std::array<NetworkInterface, 2> interfaces{{
    {loopback_index, {"lo"}, ARPHRD_LOOPBACK, 65536, {}, loopback_v4, loopback_v6, 8, 128},
    {ethernet_index, {"eth0"}, ARPHRD_ETHER, 1500, {2, 0, 0, 0, 0, 2}, ethernet_v4, ethernet_v6, 24, 64},
}};

}  // namespace reprise
