// Allocation of ephemeral ports, and the rules for binding a port that is in use.
#include "detcore/stub/net/socket.hpp"

namespace reprise::stub {
namespace {

// The first ephemeral ports are above Linux's default range, so they shadow no service on the host's
// loopback.
constexpr uint32_t min_ephemeral_port = 32768;
constexpr uint32_t ephemeral_port_count = 65536 - min_ephemeral_port;
constexpr uint32_t first_ephemeral_port = 61000;

// Linux draws ports at random, so it may hand out again the one that was just closed. A seed does so often.
void draw_next_port() {
    if (!get_settings().varies_ports || !get_shared_state().are_seeds_active()) return;
    constexpr uint64_t reuse_odds = 8;
    constexpr uint64_t max_skipped = 32;
    const ThreadState& thread = get_current_thread();
    const uint64_t draw = hash_words(get_settings().rng_seed, thread.id, thread.event_count);
    auto& next = get_socket_table().ports_allocated;
    if (next > 0 && draw % reuse_odds == 0) {
        next--;
    } else {
        next += static_cast<uint16_t>(draw / reuse_odds % max_skipped);
    }
}

// Whether accepted connection `socket` occupies its port.
bool holds_accepted_port(const Socket& socket) {
    return !socket.is_bound && !socket.is_proxy && socket.stage == Socket::Stage::connected &&
           !socket.was_reset &&
           (socket.is_active_closer || get_socket_table().get_tcp_state(socket) != TCP_CLOSE);
}

// Whether predicate(PortClaim) holds for a TCP connection on `port` that is in no bucket: one that was
// accepted, or is closed. Listing those in the buckets would slow every connect.
template <typename Predicate>
bool has_unlisted_claim(uint32_t port, Predicate predicate) {
    SocketTable& table = get_socket_table();
    const auto is_conflicting = [&](const TimeWait& entry) {
        return entry.claim.endpoint.port == port && entry.expiry > get_shared_state().now &&
               predicate(entry.claim);
    };
    for (Slot slot = 1; slot <= table.sockets.get_last_used_slot(); slot++) {
        const Socket& other = table.sockets[slot];
        if (other.serial == 0 || other.protocol != IPPROTO_TCP || other.was_reset) continue;
        if (is_conflicting(other.closed_peer) ||
            (other.local.port == port && holds_accepted_port(other) && predicate(other.get_port_claim())))
            return true;
    }
    return std::any_of(table.time_waits.begin(), table.time_waits.end(), is_conflicting);
}

// Linux releases the port that connect chose when the connection fails.
bool has_released_port(const Socket& socket) {
    return socket.port_origin == Socket::PortOrigin::connect && has_socket_features() &&
           (socket.was_reset || socket.stage == Socket::Stage::unconnected);
}

bool is_port_unused(const Socket& socket, const SocketName& name, Socket::PortOrigin origin) {
    if (find_bound(name, 0, [&](const Socket& other) {
            return is_on_port(other, socket.protocol, name.port);
        }) != nullptr)
        return false;
    // connect needs only a unique pair of endpoints.
    return !socket.is_tcp() || origin == Socket::PortOrigin::connect || !has_socket_features() ||
           !has_unlisted_claim(name.port, [](const PortClaim& /*claim*/) { return true; });
}

}  // namespace

bool matches_address(const Socket& socket, IpAddress bound, IpAddress host) {
    if (!bound.is_wildcard()) return bound == host;
    if (bound.is_v4()) return host.is_v4();
    return !host.is_v4() || socket.options.at<IPPROTO_IPV6, IPV6_V6ONLY>() == 0;
}

bool is_port_taken(const Socket& socket, const SocketName& name) {
    const PortClaim own = socket.get_port_claim();
    const auto is_shared = [&](const PortClaim& claim, bool is_listening) {
        return (own.reuses_port && claim.reuses_port) ||
               (own.reuses_address && claim.reuses_address && !is_listening);
    };
    const Socket* conflicting = find_bound(name, 0, [&](const Socket& other) {
        const bool is_listening = other.stage == Socket::Stage::listening && !other.shut_for_reading;
        return &other != &socket && is_on_port(other, socket.protocol, name.port) &&
               !has_released_port(other) && !is_shared(other.get_port_claim(), is_listening) &&
               (matches_address(other, other.local.host, name.host) ||
                matches_address(socket, name.host, other.local.host));
    });
    if (conflicting != nullptr) return true;
    // A listener's own connections do not prevent it from changing its backlog.
    return socket.is_tcp() && socket.stage != Socket::Stage::listening && has_socket_features() &&
           has_unlisted_claim(name.port, [&](const PortClaim& claim) {
               return !is_shared(claim, false) && matches_address(socket, name.host, claim.endpoint.host);
           });
}

void bind_to_free_port(Socket& socket, SocketName name, Socket::PortOrigin origin) {
    draw_next_port();
    socket.port_origin = origin;
    for (uint32_t tries = 0; tries < ephemeral_port_count; tries++) {
        name.port = min_ephemeral_port +
                    (first_ephemeral_port + get_socket_table().ports_allocated++) % ephemeral_port_count;
        if (is_port_unused(socket, name, origin)) return register_name(socket, name);
    }
    finish_syscall(-EADDRINUSE);
}

bool is_allocated_ephemeral_port(uint32_t port) {
    return port >= min_ephemeral_port &&
           (port - first_ephemeral_port) % ephemeral_port_count < get_socket_table().ports_allocated;
}

}  // namespace reprise::stub
