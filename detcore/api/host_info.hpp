// Everything that the guest's uname, /proc and /sys take from the host. A run given another host's HostInfo
// reports that host.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace reprise {

struct HostInfo {
    std::string kernel_release;
    std::string processor;                // the lines of /proc/cpuinfo that name the model and its features
    std::array<uint32_t, 4> cache_kib{};  // level 1 data, level 1 instructions, levels 2 and 3
    uint32_t user = 0;
    uint32_t group = 0;
    std::vector<uint32_t> groups;
    uint64_t stub_segment_size = 0;  // included in the sizes and limits that the kernel reports for a guest

    bool operator==(const HostInfo&) const = default;
};

HostInfo query_host_info();

}  // namespace reprise
