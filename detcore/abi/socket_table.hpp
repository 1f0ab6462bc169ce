// The model of the guest's sockets. See docs/network.md.
//
// Each real socket is a Unix socket, unnamed or autobound. Names and ports exist only here, so they are
// private to the run. The kernel carries data between guests' Unix sockets; all other data goes through the
// receiver's receive queue (see detcore/abi/socket_receive_queue.hpp).
#pragma once

#include "detcore/abi/byte_queue.hpp"
#include "detcore/abi/shared_state.hpp"
#include "detcore/abi/socket_address.hpp"
#include "detcore/abi/socket_options.hpp"
#include "detcore/abi/time_wait.hpp"

namespace reprise {

// Goes stale when the socket is closed.
struct SocketRef {
    Slot slot;
    uint64_t serial;
};

// What the kernel gives a Unix socket that is bound to no name: a zero byte and five digits.
struct AutobindAddress {
    sa_family_t family;
    std::array<char, 6> path;
};

// A socket's latest registration with epoll_ctl.
struct EpollRegistration {
    uint64_t set_serial;
    uint64_t data;
    uint32_t events;
    Fd member;
};

struct Socket {
    enum class Stage : uint8_t { unconnected, listening, connecting, connected };

    // The system call that chose the port: bind with a nonzero port, TCP's connect, or any other.
    enum class PortOrigin : uint8_t { ephemeral, requested, connect };

    Slot next_bound;  // in its bucket
    int family, type, protocol;
    Stage stage;
    bool uses_receive_queue;
    bool is_bound;
    PortOrigin port_origin;
    bool was_name_read;  // by getsockname
    bool is_proxy;       // represents the remote end of an external connection
    bool shut_for_reading, shut_for_writing;
    bool was_peeked;  // the guest has learnt how much is queued since its last read
    bool was_reset;
    bool is_active_closer;  // it sent its FIN before its peer did
    bool was_disconnected;  // its real socket is shut down, and must be replaced before it is used again
    bool connect_result_pending;  // a connect has begun, and none has returned its result
    int error;
    uint64_t serial;  // zero once closed; never reused
    Channels channels;

    SocketName local, remote;
    IpAddress bound_host;   // a connect narrows a wildcard in `local`
    uint64_t inode_number;  // the number of the inode that it is bound to
    AutobindAddress autobind_address;
    SocketRef peer;
    ucred peer_credentials;  // a listener has its own here, as in Linux
    TimeWait closed_peer;    // the port of a peer in FIN_WAIT2, which a reset would free

    // A listener's connections that are not yet accepted, or a datagram socket's proxies.
    Slot first_child, last_child, next_sibling;
    uint32_t backlog, pending_count;  // of a listener
    pid_t connector_pid;              // the host process that the kernel must name when this one is accepted

    BlockPool::Queue receive_queue;
    BlockPool::Queue error_queue;      // of IP_RECVERR
    BlockPool::Queue corked_datagram;  // of MSG_MORE and UDP_CORK
    uint32_t doorbell_bytes;
    uint32_t low_water_mark;  // SO_RCVLOWAT if that has an effect, or zero
    bool has_backpressure;
    bool has_urgent_byte;
    char urgent_byte;
    std::optional<uint32_t> urgent_mark;  // its offset in receive_queue; a read stops there

    EpollRegistration epoll;
    SocketOptions options;

    bool is_stream() const { return type == SOCK_STREAM; }
    bool is_ip() const { return family == AF_INET || family == AF_INET6; }
    bool is_tcp() const { return is_ip() && is_stream(); }
    bool has_error() const { return error != 0 || error_queue.size > 0; }

    // Whether its real socket can poll as readable when it is not.
    bool has_inexact_doorbell() const { return is_stream() ? low_water_mark > 1 : has_error(); }

    PortClaim get_port_claim() const {
        return {local.get_endpoint(), options.at<SOL_SOCKET, SO_REUSEADDR>() != 0,
                options.at<SOL_SOCKET, SO_REUSEPORT>() != 0};
    }
};

// A description that has been sent and not yet received. It holds a reference.
struct PassedDescription {
    SocketRef receiver;
    Slot description;
    bool ends_message;
};

struct GroupMembership {
    SocketRef socket;
    IpAddress group;
    IpAddress source;  // a wildcard admits every source
};

struct SenderId {
    GuestId guest;
    pid_t host;
};

constexpr uint32_t max_sockets = 1U << 16;
constexpr uint32_t max_passed_descriptions = 4096;

template <typename AnyPool>
constexpr uint32_t pool_capacity = 0;
template <typename T, uint32_t capacity>
constexpr uint32_t pool_capacity<Pool<T, capacity>> = capacity;

struct SocketTable {
    AutobindAddress gateway;  // the tracer's listener, if the run has external access
    bool has_name_server;     // see detcore/net/name_server.hpp
    uint32_t ports_allocated, names_allocated;
    bool is_dropping_passed;
    FixedVector<SocketName, 8> unreachable;  // the most recent destinations that --network=local blocked
    FixedVector<Endpoint, max_allowed_endpoints> allowed_endpoints;  // if empty, the gateway allows all
    FixedVector<Slot, 4096> new_proxies;
    FixedVector<GroupMembership, 1024> memberships;  // in multicast groups; may include closed sockets
    FixedVector<SocketRef, 256> inexact_sockets;     // includes those for which has_inexact_doorbell is true
    TimeWaitTable time_waits;
    FixedVector<PassedDescription, max_passed_descriptions> passed;  // oldest first
    std::array<SenderId, 1024> senders;  // by guest id; they may have ended when their message is read
    std::array<char, 32 << 10> discard_buffer;
    std::array<char, 64 << 10> datagram_buffer;
    std::array<Slot, max_sockets> bound;  // by port, or by a hash of the name
    std::array<Slot, pool_capacity<decltype(SharedState::descriptions)>> by_description;
    Pool<Socket, max_sockets> sockets;
    BlockPool blocks;

    bool has_external_access() const { return gateway.family != 0; }
    SocketRef make_ref(const Socket& socket) const { return {sockets.get_slot(socket), socket.serial}; }
    Socket* find(SocketRef ref) {
        return ref.serial != 0 && sockets[ref.slot].serial == ref.serial ? &sockets[ref.slot] : nullptr;
    }

    uint8_t get_tcp_state(const Socket& socket);

    // Updates `inexact_sockets`. Call when has_inexact_doorbell has become true for `socket`.
    void add_inexact_socket(const Socket& socket);

    // Removes `socket` from its bucket.
    void unbind(Socket& socket);

    // The hash bucket for a socket with `name`, or bound to inode `node`.
    Slot& get_bucket(const SocketName& name, uint64_t node);
};

constexpr int get_default_protocol(int type) { return type == SOCK_STREAM ? IPPROTO_TCP : IPPROTO_UDP; }

// Null if the table is full. A `protocol` of zero is the default for `type`.
Socket* create_socket(SharedState& shared, int family, int type, int protocol);
void close_socket(SharedState& shared, Socket& socket);

// Resets the peer of `socket`, or its unaccepted connections, and makes every reference to it stale.
void abort_connections(SharedState& shared, Socket& socket);

}  // namespace reprise
