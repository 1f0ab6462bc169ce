// The extensions of the instruction set that a guest may have used, since its cpuid offered them.
#pragma once

#include <string>
#include <vector>

#include "detcore/api/host_info.hpp"

namespace reprise {

// As /proc/cpuinfo names them, sorted.
std::vector<std::string> get_isa_extensions(const HostInfo& host);

}  // namespace reprise
