#include "detcore/api/external_network.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>

namespace reprise {

Endpoint to_endpoint(const sockaddr& address) {
    if (address.sa_family == AF_INET) {
        const auto& v4 = reinterpret_cast<const sockaddr_in&>(address);
        return {IpAddress::from_network(v4.sin_addr), ntohs(v4.sin_port)};
    }
    const auto& v6 = reinterpret_cast<const sockaddr_in6&>(address);
    return {IpAddress::from_network(v6.sin6_addr), ntohs(v6.sin6_port)};
}

std::string format_endpoint(const Endpoint& endpoint) {
    const in_addr v4 = endpoint.host.to_v4();
    const in6_addr v6 = endpoint.host.to_v6();
    std::array<char, INET6_ADDRSTRLEN> text{};
    if (endpoint.host.is_v4())
        return fmt::format("{}:{}", ::inet_ntop(AF_INET, &v4, text.data(), text.size()), endpoint.port);
    return fmt::format("[{}]:{}", ::inet_ntop(AF_INET6, &v6, text.data(), text.size()), endpoint.port);
}

std::string format_socket_name(const SocketName& name) {
    const std::string_view path = name.path.view();
    if (path.empty()) return format_endpoint(name.get_endpoint());
    return name.is_abstract() ? fmt::format("@{}", path.substr(1)) : std::string(path);
}

}  // namespace reprise
