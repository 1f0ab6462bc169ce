// connect, disconnect and accept.
#include "detcore/stub/net/socket.hpp"

namespace reprise::stub {
namespace {

using Stage = Socket::Stage;

long connect_host_socket(Fd fd, const AutobindAddress& name) {
    return host_syscall(SYS_connect, fd, &name, sizeof name);
}

void set_remote(const OpenSocket& open, const SocketName& remote) {
    Socket& socket = open.socket;
    if (socket.is_ip()) socket.local.host = select_source_address(socket, remote.host);
    socket.remote = remote;
    socket.stage = Stage::connected;
    notify_channels(socket.channels);
}

// Queues the connection's server end on `listener`.
long connect_to_listener(const OpenSocket& open, Socket& listener, const SocketName& destination) {
    Socket& client = open.socket;
    const long result = connect_host_socket(open.fd, listener.autobind_address);
    if (result == -EAGAIN)
        return wait_until_ready({.channels = listener.channels}, open.file.nonblocking,
                                open.file.send_timeout);
    if (result < 0) return result;
    set_remote(open, client.is_ip() ? destination : listener.local);
    if (client.uses_receive_queue) configure_doorbell(open.fd);

    Socket& server = allocate_socket(listener.family, listener.type);
    server.stage = Stage::connected;
    server.channels = client.channels;
    server.options = listener.options;
    server.low_water_mark = listener.low_water_mark;
    server.local = client.remote;
    server.bound_host = listener.bound_host;
    server.remote = client.local;
    server.peer = get_socket_table().make_ref(client);
    server.connector_pid = static_cast<pid_t>(host_syscall(SYS_getpid));
    client.peer = get_socket_table().make_ref(server);
    client.peer_credentials = listener.peer_credentials;
    if (!client.is_ip()) server.peer_credentials = get_process_credentials();

    (listener.first_child == 0 ? listener.first_child
                               : get_socket_table().sockets[listener.last_child].next_sibling) =
        client.peer.slot;
    listener.last_child = client.peer.slot;
    // TCP drops the SYN while the backlog is full. Here the connection is then established by its accept.
    if (listener.pending_count++ > listener.backlog && client.is_tcp() &&
        is_corrected(Correction::socket_features)) {
        client.stage = server.stage = Stage::connecting;
        apply_backpressure(get_socket_table(), open.fd, server);
    }
    notify_channels(listener.channels);
    return 0;
}

// The real socket connects to the tracer, and stays unwritable until the tracer has the result.
long begin_external_connect(const OpenSocket& open, const SocketName& destination) {
    if (open.socket.is_stream()) check_result(connect_host_socket(open.fd, get_socket_table().gateway));
    Socket& proxy = get_or_create_proxy(open, destination);
    set_remote(open, destination);
    open.socket.peer = get_socket_table().make_ref(proxy);
    if (proxy.stage == Stage::connecting) open.socket.stage = Stage::connecting;
    if (open.socket.is_stream()) {
        configure_doorbell(open.fd);
        apply_backpressure(get_socket_table(), open.fd, proxy);
    }
    return 0;
}

// Only TCP returns with a connect in progress: for other protocols even a non-blocking call waits for the
// result.
long wait_for_connect_result(const OpenSocket& open, long in_progress_error) {
    Socket& socket = open.socket;
    if (socket.stage == Stage::connecting) {
        const bool returns_now = socket.is_tcp() && open.file.nonblocking;
        const long result = wait_until_ready(open.file, returns_now, open.file.send_timeout);
        return result == -EAGAIN ? in_progress_error : result;
    }
    socket.connect_result_pending = false;
    if (socket.stage == Stage::connected) return 0;
    const long error = take_error(open);
    return error != 0 ? error : -ECONNABORTED;
}

long connect_stream(const OpenSocket& open, const SocketName& destination) {
    Socket& socket = open.socket;
    if (socket.stage != Stage::unconnected)
        return socket.is_ip() || socket.stage != Stage::listening ? -EISCONN : -EINVAL;
    if (socket.peer.serial != 0 || socket.was_disconnected) renew_host_socket(open);
    if (socket.is_ip()) bind_implicitly(open, Socket::PortOrigin::connect);
    const Route route = find_route(socket, destination);
    long result = -ECONNREFUSED;
    if (route.receiver == nullptr) {
        result = check_external_route(socket, destination, route);
        if (result == 0) result = begin_external_connect(open, destination);
    } else if (route.receiver->type != socket.type) {
        return -EPROTOTYPE;
    } else if (route.receiver->stage == Stage::listening) {
        result = connect_to_listener(open, *route.receiver, destination);
    }
    if (socket.is_tcp() && open.file.nonblocking && (result == 0 || result == -ECONNREFUSED)) {
        socket.error = static_cast<int>(-result);
        socket.connect_result_pending = true;
        return -EINPROGRESS;
    }
    socket.connect_result_pending = result == 0;
    return result == 0 ? wait_for_connect_result(open, -EINPROGRESS) : result;
}

long connect_datagrams(const OpenSocket& open, const SocketName& destination) {
    Socket& socket = open.socket;
    if (socket.family != AF_UNIX) bind_implicitly(open);
    if (socket.family == AF_NETLINK) return 0;
    const Route route = find_route(socket, destination);
    if (route.receiver != nullptr && !socket.uses_receive_queue) {
        if (route.receiver->type != socket.type) return -EPROTOTYPE;
        check_result(connect_host_socket(open.fd, route.receiver->autobind_address));
        if (socket.stage == Stage::connected && socket.peer.serial != route.receiver->serial)
            discard_unread_messages(socket);
        socket.peer = get_socket_table().make_ref(*route.receiver);
    } else if (!socket.is_ip() ||
               !(is_local_address(destination.host) || is_internal_group(destination.host))) {
        // UDP looks for its receiver at each send. Here it only needs a route.
        check_result(check_external_route(socket, destination, route));
        begin_external_connect(open, destination);
        socket.connect_result_pending = true;
        return wait_for_connect_result(open, -EAGAIN);
    }
    set_remote(open, destination);
    return 0;
}

long disconnect_datagrams(const OpenSocket& open) {
    Socket& socket = open.socket;
    if (!socket.uses_receive_queue) {
        check_result(forward_syscall());
        if (socket.stage == Stage::connected) discard_unread_messages(socket);
    }
    socket.stage = Stage::unconnected;
    socket.local.host = socket.bound_host;
    socket.peer = {};
    if (socket.is_ip() && socket.port_origin != Socket::PortOrigin::requested && has_socket_features()) {
        get_socket_table().unbind(socket);
        socket.local.port = 0;
    }
    return 0;
}

// For the server end of a connection that exceeded the backlog. False if the client has given up.
bool complete_delayed_connection(Fd fd, Socket& server) {
    Socket* client = get_socket_table().find(server.peer);
    if (client == nullptr) return false;
    client->stage = server.stage = Stage::connected;
    consume_stream(get_shared_state(), fd, server, 0);
    return true;
}

// Any host process could connect to the real name.
bool is_from_guest(long fd, const Socket& listener) {
    ucred peer{};
    socklen_t size = sizeof peer;
    host_syscall(SYS_getsockopt, fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
    return listener.first_child != 0 &&
           get_socket_table().sockets[listener.first_child].connector_pid == peer.pid;
}

}  // namespace

void disconnect_stream(const OpenSocket& open) {
    Socket& socket = open.socket;
    if (socket.stage == Stage::unconnected) return;
    // This hangs up the real sockets of the clients.
    for (long fd = 0; socket.stage == Stage::listening &&
                      (fd = host_syscall(SYS_accept4, open.fd, nullptr, nullptr, SOCK_CLOEXEC)) >= 0;)
        host_syscall(SYS_close, fd);
    host_syscall(SYS_shutdown, open.fd, SHUT_RDWR);
    if (socket.stage != Stage::listening && get_socket_table().get_tcp_state(socket) != TCP_CLOSE)
        socket.error = ECONNRESET;
    abort_connections(get_shared_state(), socket);
    if (socket.port_origin != Socket::PortOrigin::requested) get_socket_table().unbind(socket);
    socket.local.host = socket.bound_host;
    socket.stage = Stage::unconnected;
    socket.peer = {};
    socket.closed_peer = {};
    socket.urgent_mark.reset();
    socket.doorbell_bytes = 0;
    socket.shut_for_reading = socket.shut_for_writing = socket.was_reset = socket.is_active_closer = false;
    socket.connect_result_pending = socket.has_backpressure = socket.has_urgent_byte = false;
    socket.was_disconnected = true;
    if (socket.has_inexact_doorbell()) get_socket_table().add_inexact_socket(socket);
}

void renew_host_socket(const OpenSocket& open) {
    Socket& socket = open.socket;
    const long new_fd = check_result(host_syscall(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0));
    const bool was_registered = has_socket_features() && update_epoll_registration(socket, EPOLL_CTL_DEL);
    get_fd_table().for_each([&](Fd fd, DescriptorEntry& entry) {
        if (&get_shared_state().descriptions[entry.description] == &open.file)
            host_syscall(SYS_dup3, new_fd, fd, entry.close_on_exec != 0 ? O_CLOEXEC : 0);
    });
    host_syscall(SYS_close, new_fd);
    if (was_registered) update_epoll_registration(socket, EPOLL_CTL_ADD);
    if (std::exchange(socket.was_disconnected, false)) socket.error = 0;
    socket.peer = {};
    socket.autobind_address = {};
    socket.uses_receive_queue = socket.is_ip();
}

long sys_connect(Fd fd, const void* address, int size) {
    const OpenSocket open = use_socket(fd);
    Socket& socket = open.socket;
    const bool has_connections = socket.type == SOCK_STREAM || socket.type == SOCK_SEQPACKET;
    if ((!has_connections || (socket.is_tcp() && has_socket_features())) &&
        size >= int{sizeof(sa_family_t)} && *static_cast<const sa_family_t*>(address) == AF_UNSPEC) {
        if (!has_connections) return disconnect_datagrams(open);
        disconnect_stream(open);
        return 0;
    }
    SocketName destination = read_name(socket, address, static_cast<size_t>(size));
    if (socket.connect_result_pending)
        return wait_for_connect_result(open, open.file.nonblocking ? -EALREADY : -EINPROGRESS);
    if (socket.is_ip()) {
        destination.host = resolve_destination(destination.host);
        if (destination.host.is_v4() && socket.options.at<IPPROTO_IPV6, IPV6_V6ONLY>() != 0)
            return -ENETUNREACH;
    }
    return has_connections ? connect_stream(open, destination) : connect_datagrams(open, destination);
}

long sys_accept4(Fd fd, void* address, socklen_t* size, unsigned flags) {
    const auto [_, file, listener] = use_socket(fd);
    if (listener.is_tcp() && (listener.shut_for_reading || listener.was_disconnected)) return -EINVAL;
    long accepted = 0;
    for (;; host_syscall(SYS_close, accepted)) {
        accepted = host_syscall(SYS_accept4, fd, nullptr, nullptr, flags | SOCK_NONBLOCK);
        if (accepted == -EAGAIN && listener.shut_for_reading && !file.nonblocking) return -EINVAL;
        if (accepted == -EAGAIN) return wait_until_ready(file, file.nonblocking, file.receive_timeout);
        if (!is_from_guest(check_result(accepted), listener)) continue;
        listener.pending_count--;
        Socket& next = get_socket_table().sockets[listener.first_child];
        if (next.stage != Stage::connecting ||
            complete_delayed_connection(Fd{static_cast<int>(accepted)}, next))
            break;
        listener.first_child = next.next_sibling;
        close_socket(get_shared_state(), next);
    }
    Socket& socket = get_socket_table().sockets[listener.first_child];
    listener.first_child = socket.next_sibling;
    register_socket(accepted, socket, flags);
    notify_channels(listener.channels);
    if (socket.is_tcp()) {
        const Fd end{static_cast<int>(accepted)};
        configure_doorbell(end);
        if (socket.has_inexact_doorbell()) get_socket_table().add_inexact_socket(socket);
        get_description(end).receive_timeout = file.receive_timeout;
        get_description(end).send_timeout = file.send_timeout;
    }
    if (address != nullptr) copy_name_to_guest(socket, socket.remote, address, size);
    return accepted;
}

long sys_accept(Fd fd, void* address, socklen_t* size) { return sys_accept4(fd, address, size, 0); }

}  // namespace reprise::stub
