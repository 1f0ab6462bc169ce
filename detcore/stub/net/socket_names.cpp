// Binding of names, and lookup of bound sockets.
#include <linux/netlink.h>
#include <unistd.h>

#include "detcore/stub/fs/path.hpp"
#include "detcore/stub/net/socket.hpp"

namespace reprise::stub {
namespace {

// A disconnected TCP socket still reports the port that it has released.
bool has_name(const Socket& socket) {
    return socket.is_bound ||
           (socket.local.port != 0 && (!socket.is_tcp() || socket.stage != Socket::Stage::unconnected));
}

long bind_ip(Socket& socket, const SocketName& name) {
    const bool is_free = socket.options.at<IPPROTO_IP, IP_FREEBIND>() != 0 ||
                         socket.options.at<IPPROTO_IPV6, IPV6_FREEBIND>() != 0;
    if (!name.host.is_wildcard() && !is_local_address(name.host) && !name.host.is_multicast() &&
        !is_group_address(name.host) && !is_free)
        return -EADDRNOTAVAIL;
    if (name.host.is_v4() && socket.options.at<IPPROTO_IPV6, IPV6_V6ONLY>() != 0) return -EINVAL;
    if (name.port == 0) {
        bind_to_free_port(socket, name, Socket::PortOrigin::ephemeral);
    } else {
        if (get_settings().is_real_timing && upcall(UpcallKind::may_bind_port, {name.port}) == 0)
            return -EACCES;
        if (is_port_taken(socket, name)) return -EADDRINUSE;
        register_name(socket, name);
        socket.port_origin = Socket::PortOrigin::requested;
    }
    return 0;
}

Socket* find_abstract(int type, const SocketName& name) {
    return find_bound(name, 0,
                      [&](const Socket& other) { return other.type == type && other.local == name; });
}

void bind_to_free_name(Socket& socket) {
    SocketName name{};
    do {
        std::array<char, sizeof(AutobindAddress::path)> text{};
        for (uint32_t i = text.size() - 1, rest = ++get_socket_table().names_allocated; i > 0;
             i--, rest /= 16)
            text[i] = "0123456789abcdef"[rest % 16];
        name.path.assign({text.data(), text.size()});
    } while (find_abstract(socket.type, name) != nullptr);
    register_name(socket, name);
}

// The inode only reserves the name: the real socket is not bound to it, so the host path may have any length.
long bind_path(const OpenSocket& open, const SocketName& name) {
    Path path(Fd::cwd, name.path.c_str(), Path::no_follow);
    FileStatus host;
    if (path.get_status(host) == 0) return -EADDRINUSE;
    check_result(stat_host_file(open.fd, host));
    check_result(sys_mknodat(Fd::cwd, name.path.c_str(), Mode{host.stx_mode}, 0));
    check_result(path.get_status(host));
    register_name(open.socket, name,
                  assign_inode_number(get_shared_state(), get_or_add_inode(host), path.get_absolute()));
    return 0;
}

Route route_to_path(const SocketName& destination) {
    Path path(Fd::cwd, destination.path.c_str(), Path::follow);
    FileStatus host;
    check_result(path.get_status(host));
    Inode& inode = get_or_add_inode(host);
    set_event_file(host, inode);
    if (host_syscall(SYS_faccessat2, path.base(), path.name(), W_OK, AT_EACCESS) == -EACCES)
        finish_syscall(-EACCES);
    if (!S_ISSOCK(host.stx_mode)) finish_syscall(-ECONNREFUSED);
    const uint64_t node = assign_inode_number(get_shared_state(), inode, path.get_absolute());
    return {find_bound({}, node, [&](const Socket& other) { return other.inode_number == node; }),
            inode.guest_created};
}

// Like Linux, prefers a connected socket, then an exact address. SO_REUSEPORT sockets are chosen by a hash of
// the source port.
Route route_to_port(const Socket& sender, const SocketName& destination) {
    if (!is_local_address(destination.host)) return {};
    SocketName source = sender.local;
    source.host = select_source_address(sender, destination.host);
    Route route{.is_private =
                    is_allocated_ephemeral_port(destination.port) || !destination.host.is_loopback()};
    int best_score = 0;
    uint32_t tie_count = 0;
    find_bound(destination, 0, [&](Socket& other) {
        if (!is_on_port(other, sender.protocol, destination.port) ||
            !matches_address(other, other.local.host, destination.host))
            return false;
        route.is_private = true;
        const bool is_connected = other.stage == Socket::Stage::connected;
        if (sender.is_stream() ? other.stage != Socket::Stage::listening || other.shut_for_reading
                               : is_connected && other.remote != source)
            return false;
        const int score = 1 + (is_connected ? 2 : 0) + (other.local.host.is_wildcard() ? 0 : 1);
        tie_count = score > best_score ? 1 : tie_count + (score == best_score ? 1 : 0);
        const bool takes_over = score == best_score && other.options.at<SOL_SOCKET, SO_REUSEPORT>() != 0 &&
                                hash_words(source.port, tie_count) % tie_count == 0;
        if (score > best_score || takes_over) route.receiver = &other;
        best_score = std::max(best_score, score);
        return false;
    });
    return route;
}

template <typename T>
const T& cast_address(const void* address, size_t size, size_t min_size = sizeof(T)) {
    if (size < min_size) finish_syscall(-EINVAL);
    return *static_cast<const T*>(address);
}

SocketName read_unix_name(const void* address, size_t size) {
    const auto& local = cast_address<sockaddr_un>(address, size, sizeof(sa_family_t));
    if (size > sizeof local || local.sun_family != AF_UNIX) finish_syscall(-EINVAL);
    const std::string_view text(local.sun_path, size - sizeof(sa_family_t));
    SocketName name{};
    name.path.assign(text.starts_with('\0') ? text : text.substr(0, text.find('\0')));
    return name;
}

SocketName read_ip_name(const Socket& socket, const void* address, size_t size) {
    const auto& v4 = cast_address<sockaddr_in>(address, size);
    const uint32_t port = __builtin_bswap16(v4.sin_port);
    // UDP over IPv6 takes both kinds of address.
    if (socket.family == AF_INET || (v4.sin_family == AF_INET && !socket.is_stream())) {
        if (v4.sin_family != AF_INET && v4.sin_family != AF_UNSPEC) finish_syscall(-EAFNOSUPPORT);
        return {IpAddress::from_network(v4.sin_addr), port};
    }
    const auto& v6 = cast_address<sockaddr_in6>(address, size, offsetof(sockaddr_in6, sin6_scope_id));
    if (v6.sin6_family != AF_INET6) finish_syscall(-EAFNOSUPPORT);
    return {IpAddress::from_network(v6.sin6_addr), port};
}

}  // namespace

void register_name(Socket& socket, const SocketName& name, uint64_t node) {
    socket.local = name;
    socket.bound_host = name.host;
    socket.inode_number = node;
    socket.is_bound = true;
    socket.next_bound =
        std::exchange(get_socket_table().get_bucket(name, node), get_socket_table().sockets.get_slot(socket));
}

SocketName read_name(const Socket& socket, const void* address, size_t size) {
    if (size > sizeof(sockaddr_storage)) finish_syscall(-EINVAL);
    const SocketName name = socket.is_ip() ? read_ip_name(socket, address, size)
                            : socket.family == AF_UNIX
                                ? read_unix_name(address, size)
                                : SocketName{.port = cast_address<sockaddr_nl>(address, size).nl_pid};
    const SocketAddress canonical = to_socket_address(socket.family, name);
    add_to_digest(&canonical.bytes, canonical.size);
    return name;
}

void copy_name_to_guest(const Socket& socket, const SocketName& name, void* address, socklen_t* size) {
    if (static_cast<int>(*size) < 0) finish_syscall(-EINVAL);
    const SocketAddress encoded = to_socket_address(socket.family, name);
    std::memcpy(address, &encoded.bytes, std::min(*size, encoded.size));
    *size = encoded.size;
    add_to_digest(&encoded.bytes, encoded.size);
}

void bind_implicitly(const OpenSocket& open, Socket::PortOrigin origin) {
    Socket& socket = open.socket;
    if (!socket.is_stream()) autobind_host_socket(open);
    if (has_name(socket)) return;
    if (socket.is_ip()) {
        bind_to_free_port(socket, socket.local, origin);
    } else if (socket.family == AF_UNIX) {
        bind_to_free_name(socket);
    } else {
        socket.local.port = static_cast<uint32_t>(get_shared_state().get_current_process().id);
    }
}

IpAddress resolve_destination(IpAddress host) {
    return !host.is_wildcard() ? host : host.is_v4() ? loopback_v4 : loopback_v6;
}

IpAddress select_source_address(const Socket& socket, IpAddress destination) {
    if (!socket.bound_host.is_wildcard()) return socket.bound_host;
    if (destination.is_loopback()) return destination.is_v4() ? loopback_v4 : loopback_v6;
    return destination.is_v4() ? ethernet_v4 : ethernet_v6;
}

Route find_route(const Socket& sender, const SocketName& destination) {
    if (sender.is_ip()) return route_to_port(sender, destination);
    if (destination.path.view().empty()) finish_syscall(-EINVAL);
    if (!destination.is_abstract()) return route_to_path(destination);
    Socket* receiver = find_abstract(sender.type, destination);
    return {receiver, receiver != nullptr};
}

void send_to_group(const OpenSocket& open, const SocketName& destination, const DatagramHeader& datagram,
                   Buffers content) {
    const Socket& sender = open.socket;
    const bool is_multicast = destination.host.is_multicast();
    if (!is_multicast && sender.options.at<SOL_SOCKET, SO_BROADCAST>() == 0) finish_syscall(-EACCES);
    const int loops_back = destination.host.is_v4() ? sender.options.at<IPPROTO_IP, IP_MULTICAST_LOOP>()
                                                    : sender.options.at<IPPROTO_IPV6, IPV6_MULTICAST_LOOP>();
    if (is_multicast && loops_back == 0) return;
    find_bound(destination, 0, [&](Socket& other) {
        if (is_on_port(other, sender.protocol, destination.port) &&
            matches_address(other, other.bound_host, destination.host) &&
            (other.stage != Socket::Stage::connected || other.remote == datagram.sender) &&
            (!is_multicast || receives_group(other, destination.host, datagram.sender.host)))
            enqueue_datagram(get_shared_state(), open.fd, other, datagram, content);
        return false;
    });
}

long sys_bind(Fd fd, const void* address, int size) {
    const OpenSocket open = use_socket(fd);
    Socket& socket = open.socket;
    const SocketName name = read_name(socket, address, static_cast<size_t>(size));
    // Unlike connect and sendto, bind takes no IPv4 address for UDP over IPv6.
    if (socket.family == AF_INET6 && static_cast<const sockaddr*>(address)->sa_family != AF_INET6 &&
        is_corrected(Correction::socket_features))
        return static_cast<size_t>(size) < offsetof(sockaddr_in6, sin6_scope_id) ? -EINVAL : -EAFNOSUPPORT;
    if (has_name(socket)) return -EINVAL;
    if (!socket.is_stream()) autobind_host_socket(open);
    if (socket.is_ip()) return bind_ip(socket, name);
    if (name.path.view().empty()) {
        socket.local.port = name.port;
        bind_implicitly(open);
        return 0;
    }
    if (!name.is_abstract()) return bind_path(open, name);
    if (find_abstract(socket.type, name) != nullptr) return -EADDRINUSE;
    register_name(socket, name);
    return 0;
}

long sys_listen(Fd fd, int backlog) {
    const OpenSocket open = use_socket(fd);
    Socket& socket = open.socket;
    if (socket.type != SOCK_STREAM && socket.type != SOCK_SEQPACKET) return -EOPNOTSUPP;
    if (socket.stage > Socket::Stage::listening || (!socket.is_ip() && !socket.is_bound)) return -EINVAL;
    bind_implicitly(open);
    if (socket.is_ip() && is_port_taken(socket, socket.local)) return -EADDRINUSE;
    if (socket.was_disconnected) renew_host_socket(open);
    autobind_host_socket(open);
    // A full TCP backlog delays a connection rather than failing it, so the stub enforces that one.
    constexpr unsigned max_backlog = 4096;
    socket.backlog = std::min(static_cast<unsigned>(backlog), max_backlog);
    check_result(host_syscall(SYS_listen, fd, socket.is_ip() ? INT_MAX : backlog));
    socket.stage = Socket::Stage::listening;
    socket.peer_credentials = socket.is_ip() ? socket.peer_credentials : get_process_credentials();
    notify_channels(socket.channels);
    // Earlier attempts to reach this name were not external connections.
    get_socket_table().unreachable.erase_if([&](const SocketName& name) {
        return socket.is_ip() ? name.port == socket.local.port && name.host.is_loopback()
                              : name == socket.local;
    });
    return 0;
}

long sys_getsockname(Fd fd, void* address, socklen_t* size) {
    Socket& socket = use_socket(fd).socket;
    socket.was_name_read = true;
    copy_name_to_guest(socket, socket.local, address, size);
    return 0;
}

long sys_getpeername(Fd fd, void* address, socklen_t* size) {
    const Socket& socket = use_socket(fd).socket;
    if ((socket.stage != Socket::Stage::connected || socket.was_reset) && socket.family != AF_NETLINK)
        return -ENOTCONN;
    const Socket* peer = socket.uses_receive_queue ? nullptr : get_socket_table().find(socket.peer);
    copy_name_to_guest(socket, peer != nullptr ? peer->local : socket.remote, address, size);
    return 0;
}

}  // namespace reprise::stub
