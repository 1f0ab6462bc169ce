// The properties of a socket that Reprise's caller left open for the command.
#pragma once

#include <sys/socket.h>

#include <optional>
#include <string_view>

#include "detcore/abi/socket_address.hpp"

namespace reprise {

struct CallerSocket {
    int family;
    SocketName local, remote;
    uid_t peer_user;
    gid_t peer_group;
};

// Nothing unless `fd` is a connected Unix or TCP stream.
std::optional<CallerSocket> inspect_caller_socket(int fd);

// A phrase for the kind of socket `fd`, such as "a listening socket".
std::string_view describe_socket_kind(int fd);

}  // namespace reprise
