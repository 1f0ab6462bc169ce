// Making sockets, and shutting them down.
#include "detcore/stub/net/socket.hpp"

#include <linux/netlink.h>

namespace reprise::stub {
namespace {

constexpr unsigned creation_flags = SOCK_CLOEXEC | SOCK_NONBLOCK;

// The type that Linux would give it. Raw sockets are denied, as to any user.
int check_socket_type(int family, unsigned type_and_flags, int protocol) {
    const auto type = static_cast<int>(type_and_flags & ~creation_flags);
    if (type > SOCK_PACKET || type < 0) finish_syscall(-EINVAL);
    switch (family) {
        case AF_UNIX: return type == SOCK_RAW ? SOCK_DGRAM : type;
        case AF_NETLINK:
            if (type != SOCK_RAW && type != SOCK_DGRAM) finish_syscall(-ESOCKTNOSUPPORT);
            if (protocol != NETLINK_ROUTE) finish_syscall(-EPROTONOSUPPORT);
            return type;
        case AF_INET:
        case AF_INET6:
            if (type == SOCK_RAW) finish_syscall(-EPERM);
            if (type != SOCK_STREAM && type != SOCK_DGRAM) finish_syscall(-ESOCKTNOSUPPORT);
            if (protocol != 0 && protocol != get_default_protocol(type) &&
                (type != SOCK_DGRAM || protocol != IPPROTO_UDPLITE))
                finish_syscall(-EPROTONOSUPPORT);
            return type;
        default: finish_syscall(family == AF_PACKET ? -EPERM : -EAFNOSUPPORT);
    }
}

}  // namespace

OpenSocket use_socket(Fd fd) {
    FileDescription& file = use_file(fd, PathUse::none);
    if (file.kind != FileKind::socket) finish_syscall(-ENOTSOCK);
    set_event_peer(file, get_socket(file).remote);
    return {fd, file, get_socket(file)};
}

Socket& allocate_socket(int family, int type, int protocol) {
    Socket* socket = create_socket(get_shared_state(), family, type, protocol);
    if (socket == nullptr) abort_unsupported("the guest exceeded Reprise's limit on open sockets (65,535)");
    return *socket;
}

void register_socket(long result, Socket& socket, unsigned flags) {
    FileDescription& file = register_file(result, FileKind::socket, flags);
    get_socket_table().by_description[get_shared_state().descriptions.get_slot(file)] =
        get_socket_table().sockets.get_slot(socket);
    file.channels = socket.channels;
    file.writable = true;
}

void autobind_host_socket(const OpenSocket& open) {
    AutobindAddress& name = open.socket.autobind_address;
    if (name.family != 0) return;
    const sa_family_t any_name = AF_UNIX;
    socklen_t size = sizeof name;
    check_result(host_syscall(SYS_bind, open.fd, &any_name, sizeof any_name));
    check_result(host_syscall(SYS_getsockname, open.fd, &name, &size));
}

ucred get_process_credentials() {
    return {value(get_shared_state().get_current_process().id), static_cast<uid_t>(host_syscall(SYS_geteuid)),
            static_cast<gid_t>(host_syscall(SYS_getegid))};
}

long take_error(const OpenSocket& open) {
    int host_error = 0;
    socklen_t size = sizeof host_error;
    host_syscall(SYS_getsockopt, open.fd, SOL_SOCKET, SO_ERROR, &host_error, &size);
    if (!open.socket.uses_receive_queue) return -host_error;
    const int error = std::exchange(open.socket.error, 0);
    if (!open.socket.is_stream()) drain_doorbell(open);
    return -error;
}

long sys_socket(int family, unsigned type_and_flags, int protocol) {
    const int type = check_socket_type(family, type_and_flags, protocol);
    const auto real_type = static_cast<unsigned>(family == AF_NETLINK ? SOCK_DGRAM : type);
    const long fd = check_result(host_syscall(SYS_socket, AF_UNIX,
                                              real_type | (type_and_flags & SOCK_CLOEXEC) | SOCK_NONBLOCK,
                                              family == AF_UNIX ? protocol : 0));
    register_socket(fd, allocate_socket(family, type, protocol), type_and_flags & creation_flags);
    return fd;
}

long sys_socketpair(int family, unsigned type_and_flags, int protocol, int* fds) {
    const int type = check_socket_type(family, type_and_flags, protocol);
    if (family != AF_UNIX) return -EOPNOTSUPP;
    check_result(host_syscall(SYS_socketpair, AF_UNIX, type_and_flags | SOCK_NONBLOCK, protocol, fds));
    const std::array pair{&allocate_socket(family, type), &allocate_socket(family, type)};
    for (size_t i = 0; i < pair.size(); i++) {
        Socket& end = *pair[i];
        end.stage = Socket::Stage::connected;
        end.channels = pair[0]->channels;
        end.peer = get_socket_table().make_ref(*pair[1 - i]);
        end.peer_credentials = get_process_credentials();
        register_socket(fds[i], end, type_and_flags & creation_flags);
    }
    add_to_digest(fds, 2 * sizeof *fds);
    return 0;
}

long sys_shutdown(Fd fd, int how) {
    const auto [_, file, socket] = use_socket(fd);
    if (how < SHUT_RD || how > SHUT_RDWR) return -EINVAL;
    if (socket.family == AF_NETLINK) return -EOPNOTSUPP;
    const bool is_listening = socket.stage == Socket::Stage::listening;
    const bool is_connected = socket.stage == Socket::Stage::connected && !socket.was_reset;
    if (socket.is_tcp() && !is_connected && !is_listening) return -ENOTCONN;
    if (socket.is_tcp() && is_listening && how == SHUT_WR) return 0;
    if (socket.is_tcp() && is_listening && has_socket_features()) {
        disconnect_stream({fd, file, socket});
        return 0;
    }
    if (const Socket* peer = get_socket_table().find(socket.peer); peer != nullptr && how != SHUT_RD)
        socket.is_active_closer |= !peer->shut_for_writing;
    check_result(host_syscall(SYS_shutdown, fd, socket.is_tcp() && is_listening ? SHUT_RDWR : how));
    socket.shut_for_reading |= how != SHUT_WR;
    socket.shut_for_writing |= how != SHUT_RD;
    notify_channels(file.channels);
    flush_inherited_socket(file);
    // UDP returns ENOTCONN, but still wakes its readers.
    return socket.is_ip() && !is_connected && !is_listening ? -ENOTCONN : 0;
}

}  // namespace reprise::stub
