#include "detcore/api/caller_socket.hpp"

#include <netinet/in.h>
#include <sys/un.h>

#include <algorithm>

#include "detcore/api/external_network.hpp"

namespace reprise {
namespace {

template <typename T = int>
T get_socket_level_option(int fd, int name) {
    T option{};
    socklen_t size = sizeof option;
    ::getsockopt(fd, SOL_SOCKET, name, &option, &size);
    return option;
}

// `get_name` is getsockname or getpeername.
std::optional<SocketName> query_socket_name(int fd, int (*get_name)(int, sockaddr*, socklen_t*)) {
    sockaddr_storage address{};
    socklen_t size = sizeof address;
    if (get_name(fd, reinterpret_cast<sockaddr*>(&address), &size) != 0) return std::nullopt;
    if (address.ss_family != AF_UNIX) {
        const Endpoint endpoint = to_endpoint(reinterpret_cast<sockaddr&>(address));
        return SocketName{endpoint.host, endpoint.port};
    }
    const std::string_view path(reinterpret_cast<sockaddr_un&>(address).sun_path,
                                std::min<size_t>(size, sizeof(sockaddr_un)) - sizeof(sa_family_t));
    SocketName name{};
    name.path.assign(path.starts_with('\0') ? path : path.substr(0, path.find('\0')));
    return name;
}

}  // namespace

std::optional<CallerSocket> inspect_caller_socket(int fd) {
    const int family = get_socket_level_option(fd, SO_DOMAIN);
    const bool is_tcp =
        (family == AF_INET || family == AF_INET6) && get_socket_level_option(fd, SO_PROTOCOL) == IPPROTO_TCP;
    if (get_socket_level_option(fd, SO_TYPE) != SOCK_STREAM || (family != AF_UNIX && !is_tcp))
        return std::nullopt;
    const std::optional<SocketName> local = query_socket_name(fd, ::getsockname);
    const std::optional<SocketName> remote = query_socket_name(fd, ::getpeername);
    if (!local || !remote) return std::nullopt;
    const auto peer = get_socket_level_option<ucred>(fd, SO_PEERCRED);
    return CallerSocket{family, *local, *remote, peer.uid, peer.gid};
}

std::string_view describe_socket_kind(int fd) {
    if (get_socket_level_option(fd, SO_ACCEPTCONN) != 0) return "a listening socket";
    if (get_socket_level_option(fd, SO_TYPE) != SOCK_STREAM) return "a datagram or seqpacket socket";
    return inspect_caller_socket(fd) ? "a socket beyond the limit on inputs"
                                     : "a socket without a Unix or TCP connection";
}

}  // namespace reprise
