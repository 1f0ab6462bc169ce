#include "detcore/host/credentials.hpp"

#include <fmt/format.h>
#include <linux/capability.h>
#include <netinet/in.h>

#include "base/fields.hpp"
#include "base/files.hpp"

namespace reprise {
namespace {

void apply_changed_ids(Credentials::Ids& ids, std::string_view line, uint32_t tracer_id) {
    for (uint32_t& id : ids)
        if (const auto real = parse_number<uint32_t>(take_until(line, '\t')); real && *real != tracer_id)
            id = *real;
}

}  // namespace

Credentials CredentialReader::get_initial() const {
    return {{host_.user, host_.user, host_.user, host_.user},
            {host_.group, host_.group, host_.group, host_.group},
            host_.groups};
}

Credentials CredentialReader::get(const Thread& thread) const {
    Credentials credentials = get_initial();
    // Only root can change them.
    const uid_t own_user = host_queries_.query(::geteuid);
    if (own_user != 0) return credentials;

    const std::string status =
        host_queries_.read_file(fmt::format("/proc/{}/status", thread.tracee.id())).value_or("");
    apply_changed_ids(credentials.users, find_labeled_value(status, "Uid:\t"), own_user);
    apply_changed_ids(credentials.groups, find_labeled_value(status, "Gid:\t"),
                      host_queries_.query(::getegid));
    if (credentials.get_euid() == host_.user) return credentials;
    credentials.supplementary_groups.clear();
    for (std::string_view rest = find_labeled_value(status, "Groups:\t"); !rest.empty();)
        if (const auto id = parse_number<uint32_t>(take_until(rest, ' ')))
            credentials.supplementary_groups.push_back(*id);
    return credentials;
}

uint32_t CredentialReader::read_first_unprivileged_port() const {
    const std::string text =
        host_queries_.read_file("/proc/sys/net/ipv4/ip_unprivileged_port_start").value_or("");
    std::string_view line = text;
    return parse_number<uint32_t>(take_until(line, '\n')).value_or(IPPORT_RESERVED);
}

bool CredentialReader::may_bind_port(const Thread& thread, uint64_t port) const {
    return port >= read_first_unprivileged_port() || host_queries_.query([&thread] {
        const std::string status =
            try_read_file(fmt::format("/proc/{}/status", thread.tracee.id())).value_or("");
        const uint64_t capabilities =
            parse_number<uint64_t>(find_labeled_value(status, "CapEff:\t"), 16).value_or(0);
        return (capabilities >> CAP_NET_BIND_SERVICE & 1) != 0;
    });
}

}  // namespace reprise
