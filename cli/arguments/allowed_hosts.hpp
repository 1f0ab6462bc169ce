// Parses and resolves the values of --allow-host.
#pragma once

#include "detcore/api/external_network.hpp"

namespace reprise {

// Each of `arguments` is IPV4:PORT, [IPV6]:PORT or NAME:PORT. A name yields one entry for each of its
// addresses.
std::vector<AllowedHost> resolve_allowed_hosts(const std::vector<std::string>& arguments);

}  // namespace reprise
