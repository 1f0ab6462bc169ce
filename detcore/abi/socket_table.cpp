// Built into both the stub and the tracer.
#include "detcore/abi/socket_table.hpp"

#include <linux/netlink.h>

#include <cerrno>

#include "detcore/abi/fd_table.hpp"
#include "detcore/abi/segment_state.hpp"

namespace reprise {
namespace {

template <typename T>
SocketAddress make_socket_address(const T& bytes, size_t size = sizeof(T)) {
    SocketAddress address{.size = static_cast<socklen_t>(size)};
    std::memcpy(&address.bytes, &bytes, sizeof bytes);
    return address;
}

void reset_peer(SocketTable& table, const Socket& socket) {
    Socket* peer = table.find(socket.peer);
    if (peer == nullptr || !socket.uses_receive_queue || !socket.is_stream() || peer->was_reset) return;
    peer->was_reset = true;
    peer->error = socket.shut_for_writing ? EPIPE : ECONNRESET;
    if (peer->stage == Socket::Stage::connecting && !socket.is_proxy) {
        peer->stage = Socket::Stage::unconnected;
        peer->was_reset = false;
        peer->error = ECONNREFUSED;
    }
}

// For the orderly close of `socket`.
void enter_time_wait(SharedState& shared, const Socket& socket) {
    if (!socket.is_tcp() || socket.stage != Socket::Stage::connected || socket.was_reset || socket.is_proxy ||
        !shared.settings.corrections.contains(Correction::socket_features))
        return;
    SocketTable& table = locate_socket_table(shared);
    const VirtualTime expiry = shared.now + time_wait_duration;
    if (const TimeWait& orphan = socket.closed_peer; orphan.expiry > shared.now)
        table.time_waits.add({orphan.claim, expiry, orphan.is_implicit}, shared.now);

    // The guest's ephemeral ports are outside Linux's range, where a program may expect a fixed port to be
    // free. So an implicit port stays occupied only if the guest knows it.
    const bool is_implicit = socket.port_origin == Socket::PortOrigin::connect;
    Socket* peer = table.find(socket.peer);
    if ((is_implicit && !socket.was_name_read) || (peer != nullptr && peer->was_reset)) return;
    const TimeWait entry{socket.get_port_claim(), expiry, is_implicit};
    const bool is_peer_open = peer != nullptr && !peer->shut_for_writing;
    if (is_peer_open && !peer->is_proxy) {
        peer->closed_peer = entry;
    } else if (is_peer_open || socket.is_active_closer) {
        table.time_waits.add(entry, shared.now);
    }
}

void destroy_socket(SharedState& shared, Socket& socket, bool resets_peer) {
    SocketTable& table = locate_socket_table(shared);
    resets_peer ? reset_peer(table, socket) : enter_time_wait(shared, socket);
    shared.time_slice.activity |= socket.channels & channel::any_guest;
    table.unbind(socket);
    for (BlockPool::Queue* queue : {&socket.receive_queue, &socket.error_queue, &socket.corked_datagram})
        table.blocks.clear(*queue);
    socket.serial = 0;
    table.sockets.deallocate(table.sockets.get_slot(socket));
}

void reset_unaccepted_connections(SharedState& shared, Socket& listener) {
    if (listener.stage != Socket::Stage::listening) return;
    auto& sockets = locate_socket_table(shared).sockets;
    for (Slot child = listener.first_child; sockets[child].serial != 0; child = sockets[child].next_sibling)
        destroy_socket(shared, sockets[child], true);
    listener.first_child = 0;
    listener.pending_count = 0;
}

// Each may be a socket with more of them in its own queue.
void drop_unreceivable_descriptions(SharedState& shared) {
    SocketTable& table = locate_socket_table(shared);
    if (std::exchange(table.is_dropping_passed, true)) return;
    const auto is_lost = [&](const PassedDescription& passed) {
        return table.find(passed.receiver) == nullptr;
    };
    for (PassedDescription* lost = nullptr;
         (lost = std::ranges::find_if(table.passed, is_lost)) != table.passed.end();) {
        FileDescription& file = shared.descriptions[lost->description];
        table.passed.erase(lost);
        release_description(shared, file);
    }
    table.is_dropping_passed = false;
}

}  // namespace

SocketAddress to_socket_address(int family, const SocketName& name) {
    const uint16_t port = __builtin_bswap16(static_cast<uint16_t>(name.port));
    if (family == AF_INET) return make_socket_address(sockaddr_in{AF_INET, port, name.host.to_v4()});
    if (family == AF_INET6) return make_socket_address(sockaddr_in6{AF_INET6, port, 0, name.host.to_v6()});
    if (family == AF_NETLINK) return make_socket_address(sockaddr_nl{AF_NETLINK, 0, name.port});
    sockaddr_un local{AF_UNIX};
    const std::string_view path = name.path.view();
    std::ranges::copy(path, local.sun_path);
    return make_socket_address(
        local, sizeof local.sun_family + path.size() + (path.empty() || name.is_abstract() ? 0 : 1));
}

uint8_t SocketTable::get_tcp_state(const Socket& socket) {
    if (socket.stage == Socket::Stage::listening) return TCP_LISTEN;
    if (socket.stage == Socket::Stage::connecting) return TCP_SYN_SENT;
    if (socket.stage == Socket::Stage::unconnected || socket.was_reset) return TCP_CLOSE;
    if (!socket.is_tcp()) return TCP_ESTABLISHED;
    const Socket* peer = find(socket.peer);
    if (peer == nullptr || peer->shut_for_writing)
        return socket.shut_for_writing ? TCP_CLOSE : TCP_CLOSE_WAIT;
    return socket.shut_for_writing ? TCP_FIN_WAIT2 : TCP_ESTABLISHED;
}

Slot& SocketTable::get_bucket(const SocketName& name, uint64_t node) {
    const uint64_t key = name.port != 0 ? name.port : node != 0 ? node : hash_text(0, name.path.view());
    return bound[key % bound.size()];
}

void SocketTable::add_inexact_socket(const Socket& socket) {
    inexact_sockets.erase_if([&](SocketRef ref) {
        const Socket* listed = find(ref);
        return listed == nullptr || listed == &socket || !listed->has_inexact_doorbell();
    });
    inexact_sockets.push_back(make_ref(socket));
}

void SocketTable::unbind(Socket& socket) {
    if (!std::exchange(socket.is_bound, false)) return;
    Slot* link = &get_bucket(socket.local, socket.inode_number);
    for (uint32_t steps = 0; &sockets[*link] != &socket; link = &sockets[*link].next_bound)
        if (++steps > max_sockets) return;
    *link = socket.next_bound;
}

Socket* create_socket(SharedState& shared, int family, int type, int protocol) {
    constexpr int tcp_send_buffer = 2560 << 10;
    constexpr int tcp_receive_buffer = 128 << 10;
    auto& sockets = locate_socket_table(shared).sockets;
    const Slot slot = sockets.allocate();
    if (slot == 0) return nullptr;
    Socket& socket = sockets[slot];
    socket = {.family = family,
              .type = type,
              .uses_receive_queue = family != AF_UNIX,
              .serial = ++shared.last_serial};
    // The kernel makes a Unix datagram socket wait for any receiver that holds its messages.
    socket.channels =
        family == AF_UNIX && type == SOCK_DGRAM ? channel::rendezvous : get_numbered_channel(socket.serial);
    if (socket.is_ip()) socket.protocol = protocol != 0 ? protocol : get_default_protocol(type);
    if (family == AF_INET) socket.bound_host = socket.local.host = IpAddress::from_v4(INADDR_ANY);
    socket.peer_credentials = {0, ~uid_t{0}, ~gid_t{0}};
    std::ranges::transform(option_rules, socket.options.values.begin(), &OptionRule::default_value);
    if (socket.is_tcp()) {
        socket.options.at<SOL_SOCKET, SO_SNDBUF>() = tcp_send_buffer;
        socket.options.at<SOL_SOCKET, SO_RCVBUF>() = tcp_receive_buffer;
    }
    return &socket;
}

void abort_connections(SharedState& shared, Socket& socket) {
    SocketTable& table = locate_socket_table(shared);
    reset_unaccepted_connections(shared, socket);
    reset_peer(table, socket);
    table.blocks.clear(socket.receive_queue);
    socket.serial = ++shared.last_serial;
    shared.time_slice.activity |= socket.channels & channel::any_guest;
}

void close_socket(SharedState& shared, const FileDescription& file) {
    close_socket(shared, get_socket(shared, file));
}

void close_socket(SharedState& shared, Socket& socket) {
    if (socket.serial == 0) return;
    reset_unaccepted_connections(shared, socket);
    const linger& linger_option = socket.options.linger_option;
    destroy_socket(
        shared, socket,
        socket.receive_queue.size > 0 || (linger_option.l_onoff != 0 && linger_option.l_linger == 0));
    drop_unreceivable_descriptions(shared);
}

}  // namespace reprise
