#include "cli/arguments/allowed_hosts.hpp"

#include <arpa/inet.h>
#include <netdb.h>

#include "base/error.hpp"
#include "base/fields.hpp"

namespace reprise {
namespace {

std::vector<IpAddress> resolve_host_name(const std::string& name) {
    const addrinfo hints{.ai_socktype = SOCK_STREAM};
    std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> results(nullptr, ::freeaddrinfo);
    if (const int error = ::getaddrinfo(name.c_str(), nullptr, &hints, std::out_ptr(results)))
        fail("--allow-host: cannot resolve '{}': {}", name, ::gai_strerror(error));
    std::vector<IpAddress> addresses;
    for (const addrinfo* result = results.get(); result != nullptr; result = result->ai_next)
        addresses.push_back(to_endpoint(*result->ai_addr).host);
    // Name servers rotate their answers.
    std::ranges::sort(addresses);
    addresses.erase(std::ranges::unique(addresses).begin(), addresses.end());
    return addresses;
}

// Returns nullopt if `host` is a name.
std::optional<IpAddress> parse_ip_address(const std::string& host) {
    if (host.starts_with('[') && host.ends_with(']')) {
        in6_addr v6{};
        if (::inet_pton(AF_INET6, host.substr(1, host.size() - 2).c_str(), &v6) != 1)
            fail("--allow-host: '{}' is not an IPv6 address", host);
        return IpAddress::from_network(v6);
    }
    if (host.find_first_not_of("0123456789.") != std::string::npos) return std::nullopt;
    in_addr v4{};
    if (::inet_pton(AF_INET, host.c_str(), &v4) != 1) fail("--allow-host: '{}' is not an IPv4 address", host);
    return IpAddress::from_network(v4);
}

std::vector<AllowedHost> resolve_allowed_host(const std::string& argument) {
    const size_t colon = argument.rfind(':');
    const std::string host = argument.substr(0, colon);
    if (colon == std::string::npos || host.empty() || (host.contains(':') && !host.ends_with(']')))
        fail("--allow-host: '{}' is not ADDRESS:PORT, such as 127.0.0.1:5432, [::1]:5432 or db:5432",
             argument);
    const uint16_t port = parse_number<uint16_t>(std::string_view(argument).substr(colon + 1)).value_or(0);
    if (port == 0) fail("--allow-host: the port of '{}' is not a number between 1 and 65535", argument);

    if (const std::optional<IpAddress> address = parse_ip_address(host)) {
        if (address->is_wildcard())
            fail("--allow-host: '{}' is a wildcard; give one address, or use --network host", host);
        return {{.endpoint = {*address, port}}};
    }
    std::vector<AllowedHost> allowed;
    for (const IpAddress address : resolve_host_name(host)) allowed.push_back({host, {address, port}});
    return allowed;
}

}  // namespace

std::vector<AllowedHost> resolve_allowed_hosts(const std::vector<std::string>& arguments) {
    std::vector<AllowedHost> allowed;
    for (const std::string& argument : arguments) allowed.append_range(resolve_allowed_host(argument));
    if (allowed.size() > max_allowed_endpoints)
        fail("--allow-host: {} destinations exceed the limit of {}", allowed.size(), max_allowed_endpoints);
    return allowed;
}

}  // namespace reprise
