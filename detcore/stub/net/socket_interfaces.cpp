// The guest's network interfaces, as netlink and the SIOCGIF* ioctls describe them.
#include <linux/rtnetlink.h>
#include <linux/sockios.h>

#include "detcore/abi/network_interfaces.hpp"
#include "detcore/stub/net/socket.hpp"

namespace reprise::stub {
namespace {

unsigned get_interface_flags(const NetworkInterface& interface) {
    return interface.get_flags(get_socket_table().has_external_access());
}

// One datagram of netlink messages, in reply to one request.
class NetlinkReply {
public:
    NetlinkReply(const nlmsghdr& request, uint32_t port) : request_(request), port_(port) {}

    template <typename Body>
    void add_message(uint16_t type, const Body& body) {
        const bool is_multipart = (request_.nlmsg_flags & NLM_F_DUMP) != 0 && type != NLMSG_ERROR;
        last_ = size_;
        append(nlmsghdr{0, type, static_cast<uint16_t>(is_multipart ? NLM_F_MULTI : 0), request_.nlmsg_seq,
                        port_});
        append(body);
    }

    template <typename T>
    void add_attribute(uint16_t type, const T& content, size_t size = sizeof(T)) {
        append(rtattr{static_cast<uint16_t>(RTA_LENGTH(size)), type});
        append(content, size);
    }

    void add_name(uint16_t type, const NetworkInterface& interface) {
        add_attribute(type, interface.name, std::strlen(interface.name.data()) + 1);
    }

    void post(const OpenSocket& open) {
        const iovec content{bytes_.data(), size_};
        if (size_ > 0)
            enqueue_datagram(get_shared_state(), open.fd, open.socket, {.size = size_}, {&content, 1});
        bytes_ = {};
        size_ = 0;
    }

private:
    template <typename T>
    void append(const T& item, size_t size = sizeof(T)) {
        std::memcpy(&bytes_[size_], &item, size);
        size_ += static_cast<uint32_t>(NLMSG_ALIGN(size));
        reinterpret_cast<nlmsghdr&>(bytes_[last_]).nlmsg_len = size_ - last_;
    }

    nlmsghdr request_;
    uint32_t port_;
    uint32_t size_ = 0, last_ = 0;
    alignas(nlmsghdr) std::array<char, 1024> bytes_{};
};

void add_link(NetlinkReply& reply, const NetworkInterface& interface) {
    reply.add_message(RTM_NEWLINK, ifinfomsg{AF_UNSPEC, 0, interface.type, interface.index,
                                             get_interface_flags(interface)});
    reply.add_name(IFLA_IFNAME, interface);
    reply.add_attribute(IFLA_MTU, interface.mtu);
    reply.add_attribute(IFLA_TXQLEN, 1000);
    reply.add_attribute(IFLA_ADDRESS, interface.mac_address);
}

void add_address(NetlinkReply& reply, const NetworkInterface& interface, uint8_t family) {
    const uint8_t scope = interface.is_loopback() ? RT_SCOPE_HOST : RT_SCOPE_UNIVERSE;
    reply.add_message(RTM_NEWADDR,
                      ifaddrmsg{family, family == AF_INET ? interface.v4_prefix : interface.v6_prefix,
                                IFA_F_PERMANENT, scope, static_cast<uint32_t>(interface.index)});
    if (family == AF_INET6) return reply.add_attribute(IFA_ADDRESS, interface.v6.to_v6());
    reply.add_attribute(IFA_ADDRESS, interface.v4.to_v4());
    reply.add_attribute(IFA_LOCAL, interface.v4.to_v4());
    if (!interface.is_loopback())
        reply.add_attribute(IFA_BROADCAST, interface.get_broadcast_address().to_v4());
    reply.add_name(IFA_LABEL, interface);
}

sockaddr make_v4_sockaddr(IpAddress host) {
    return __builtin_bit_cast(sockaddr, sockaddr_in{AF_INET, 0, host.to_v4()});
}

long list_interfaces(ifconf& list) {
    const size_t capacity =
        list.ifc_req != nullptr ? static_cast<size_t>(std::max(list.ifc_len, 0)) : SIZE_MAX;
    const size_t count = std::min(interfaces.size(), capacity / sizeof(ifreq));
    for (size_t i = 0; i < count && list.ifc_req != nullptr; i++) {
        std::memset(&list.ifc_req[i], 0, sizeof(ifreq));
        std::ranges::copy(interfaces[i].name, list.ifc_req[i].ifr_name);
        list.ifc_req[i].ifr_addr = make_v4_sockaddr(interfaces[i].v4);
    }
    list.ifc_len = static_cast<int>(count * sizeof(ifreq));
    return 0;
}

}  // namespace

long handle_netlink_request(const OpenSocket& open, Buffers request) {
    // Every request's body starts with a family, and one for a link goes on with its index.
    struct {
        nlmsghdr header;
        ifinfomsg body;
    } query{};
    size_t size = 0;
    for (const iovec& part : request) {
        const size_t copy_size = std::min(part.iov_len, sizeof query - size);
        std::memcpy(reinterpret_cast<char*>(&query) + size, part.iov_base, copy_size);
        size += copy_size;
    }
    bind_implicitly(open);
    NetlinkReply reply(query.header, open.socket.local.port);
    const uint16_t type = query.header.nlmsg_type;
    if ((query.header.nlmsg_flags & NLM_F_DUMP) != 0 && type >= RTM_BASE && type % 4 == RTM_GETLINK % 4) {
        for (const NetworkInterface& interface : interfaces)
            if (type == RTM_GETLINK) add_link(reply, interface);
        for (const uint8_t family : {uint8_t{AF_INET}, uint8_t{AF_INET6}})
            for (const NetworkInterface& interface : interfaces)
                if (type == RTM_GETADDR &&
                    (query.body.ifi_family == AF_UNSPEC || query.body.ifi_family == family))
                    add_address(reply, interface, family);
        reply.post(open);
        reply.add_message(NLMSG_DONE, 0);
    } else if (const auto* link =
                   std::ranges::find(interfaces, query.body.ifi_index, &NetworkInterface::index);
               type == RTM_GETLINK && link != interfaces.end()) {
        add_link(reply, *link);
    } else {
        reply.add_message(NLMSG_ERROR, nlmsgerr{type == RTM_GETLINK ? -ENODEV : -EOPNOTSUPP, query.header});
    }
    reply.post(open);
    return static_cast<long>(get_total_size(request));
}

long handle_interface_ioctl(unsigned request, void* argument) {
    if (request == SIOCGIFCONF) return list_interfaces(*static_cast<ifconf*>(argument));
    if (request == SIOCETHTOOL && is_corrected(Correction::socket_features)) return -EOPNOTSUPP;
    if (request < SIOCGIFNAME || request > SIOCSIFTXQLEN) return -ENOTTY;
    ifreq& query = *static_cast<ifreq*>(argument);
    const auto* found = std::ranges::find_if(interfaces, [&](const NetworkInterface& interface) {
        const std::string_view name(query.ifr_name, IFNAMSIZ);
        return request == SIOCGIFNAME ? interface.index == query.ifr_ifindex
                                      : name.substr(0, name.find('\0')) == interface.name.data();
    });
    if (found == interfaces.end()) return -ENODEV;
    switch (request) {
        case SIOCGIFNAME: std::ranges::copy(found->name, query.ifr_name); return 0;
        case SIOCGIFINDEX: return copy_to_guest(&query.ifr_ifindex, found->index);
        case SIOCGIFFLAGS:
            return copy_to_guest(&query.ifr_flags, static_cast<short>(get_interface_flags(*found)));
        case SIOCGIFMTU: return copy_to_guest(&query.ifr_mtu, found->mtu);
        case SIOCGIFMETRIC: return copy_to_guest(&query.ifr_metric, 0);
        case SIOCGIFTXQLEN: return copy_to_guest(&query.ifr_qlen, 1000);
        case SIOCGIFADDR:
        case SIOCGIFDSTADDR: return copy_to_guest(&query.ifr_addr, make_v4_sockaddr(found->v4));
        case SIOCGIFBRDADDR:
            return copy_to_guest(&query.ifr_addr, make_v4_sockaddr(found->get_broadcast_address()));
        case SIOCGIFNETMASK:
            return copy_to_guest(&query.ifr_addr,
                                 make_v4_sockaddr(IpAddress::from_v4(found->get_v4_netmask())));
        case SIOCGIFHWADDR:
            query.ifr_hwaddr = {found->type};
            std::ranges::copy(found->mac_address, query.ifr_hwaddr.sa_data);
            return 0;
        default: return -EPERM;
    }
}

}  // namespace reprise::stub
