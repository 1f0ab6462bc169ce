// External destinations, which no guest has bound. The tracer's side is in detcore/net/.
#include "detcore/stub/net/socket.hpp"

namespace reprise::stub {
namespace {

bool is_destination_allowed(const Socket& sender, const SocketName& destination) {
    SocketTable& table = get_socket_table();
    if (table.allowed_endpoints.empty()) return table.has_external_access();
    if (table.has_name_server && !sender.is_stream() && destination.port == dns_port) return true;
    return std::ranges::contains(table.allowed_endpoints, destination.get_endpoint());
}

}  // namespace

void set_event_peer(const FileDescription& file, const SocketName& peer) {
    const bool is_named = peer.port != 0 || !peer.path.view().empty();
    if (!get_settings().logs_events || file.source != Source::network || !is_named) return;
    if (get_current_event().use != PathUse::none) return;  // sendfile and splice name their file
    std::memcpy(get_shared_state().draft.paths.data(), &peer, sizeof peer);
    get_current_event().path_size = sizeof peer;
    get_current_event().path_is_peer = true;
}

long check_external_route(const Socket& sender, const SocketName& destination, const Route& route) {
    if (route.is_private) return -ECONNREFUSED;
    if (sender.type == SOCK_SEQPACKET || sender.protocol == IPPROTO_UDPLITE) {
        send_diagnostic(UpcallKind::hint,
                        "SOCK_SEQPACKET and UDP-Lite sockets can connect only within the guest");
        return -ECONNREFUSED;
    }
    if (is_destination_allowed(sender, destination)) return 0;
    auto& unreachable = get_socket_table().unreachable;
    unreachable.erase_if([&](const SocketName& earlier) { return earlier == destination; });
    if (unreachable.full()) unreachable.erase(unreachable.begin());
    unreachable.push_back(destination);
    return sender.is_ip() && !destination.host.is_loopback() ? -ENETUNREACH : -ECONNREFUSED;
}

Socket& get_or_create_proxy(const OpenSocket& open, const SocketName& destination) {
    Socket& socket = open.socket;
    for (Slot slot = socket.first_child; slot != 0; slot = get_socket_table().sockets[slot].next_sibling)
        if (Socket& known = get_socket_table().sockets[slot]; known.local == destination) {
            check_result(-known.error);
            return known;
        }

    if (get_socket_table().new_proxies.full()) finish_syscall(-ENOBUFS);
    if (!socket.is_stream()) autobind_host_socket(open);
    Socket& proxy = allocate_socket(socket.family, socket.type);
    const Slot slot = get_socket_table().sockets.get_slot(proxy);
    proxy.is_proxy = proxy.uses_receive_queue = socket.uses_receive_queue = true;
    proxy.stage = Socket::Stage::connecting;
    proxy.local = destination;
    proxy.peer = get_socket_table().make_ref(socket);
    proxy.channels = socket.channels;
    proxy.connector_pid = static_cast<pid_t>(host_syscall(SYS_getpid));
    if (!socket.is_stream()) proxy.next_sibling = std::exchange(socket.first_child, slot);
    get_socket_table().new_proxies.push_back(slot);
    open.file.channels |= channel::network;
    open.file.source = Source::network;
    return proxy;
}

}  // namespace reprise::stub
