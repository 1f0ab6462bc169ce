// A thread's users and groups. Reprise's own are shown as those of the host that the run describes.
#pragma once

#include "detcore/host/host_queries.hpp"
#include "detcore/task/task.hpp"

namespace reprise {

struct Credentials {
    using Ids = std::array<uint32_t, 4>;  // real, effective, saved, and for the file system
    Ids users;
    Ids groups;
    std::vector<uint32_t> supplementary_groups;

    uint32_t get_euid() const { return users[1]; }
    uint32_t get_egid() const { return groups[1]; }
    bool is_in_group(uint32_t id) const {
        return id == get_egid() || std::ranges::count(supplementary_groups, id) > 0;
    }
};

class CredentialReader {
public:
    CredentialReader(const HostInfo& host, HostQueries& host_queries)
        : host_(host), host_queries_(host_queries) {}

    // Those that the command starts with.
    Credentials get_initial() const;
    Credentials get(const Thread& thread) const;

    // The host's net.ipv4.ip_unprivileged_port_start.
    uint32_t read_first_unprivileged_port() const;
    bool may_bind_port(const Thread& thread, uint64_t port) const;

private:
    const HostInfo& host_;
    HostQueries& host_queries_;
};

}  // namespace reprise
