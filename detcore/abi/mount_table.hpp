// The mounts that the guest sees. They are fixed, since the host's change and reveal its containers.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "base/paths.hpp"

namespace reprise {

// It holds no pointers, since the stub is not relocated.
struct Mount {
    std::array<char, 16> source, point, type;
};

// A mount's id is its index plus one, and is higher than that of the mount which contains it.
constexpr auto mount_table = std::to_array<Mount>({{{"/dev/root"}, {"/"}, {"ext4"}},
                                                   {{"proc"}, {"/proc"}, {"proc"}},
                                                   {{"sysfs"}, {"/sys"}, {"sysfs"}},
                                                   {{"cgroup2"}, {"/sys/fs/cgroup"}, {"cgroup2"}},
                                                   {{"devtmpfs"}, {"/dev"}, {"devtmpfs"}},
                                                   {{"devpts"}, {"/dev/pts"}, {"devpts"}},
                                                   {{"tmpfs"}, {"/dev/shm"}, {"tmpfs"}}});

constexpr size_t find_mount_id(std::string_view path) {
    size_t id = mount_table.size();
    while (id > 1 && !is_within(path, mount_table[id - 1].point.data())) id--;
    return id;
}

}  // namespace reprise
