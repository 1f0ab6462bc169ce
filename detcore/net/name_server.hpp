// A DNS server inside Reprise, so that a guest resolves the names given to --allow-host with no query sent.
#pragma once

#include <span>

#include "detcore/api/external_network.hpp"

namespace reprise {

// The response to one UDP `query`: the addresses of a name in `hosts`, or NXDOMAIN. Nullopt if it is
// malformed.
std::optional<std::string> answer_dns_query(std::string_view query, std::span<const AllowedHost> hosts);

std::unique_ptr<ExternalConnection> connect_to_name_server(std::vector<AllowedHost> hosts);

}  // namespace reprise
