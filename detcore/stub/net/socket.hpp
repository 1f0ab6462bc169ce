// Helpers shared by the socket syscalls, and the socket paths of generic descriptor syscalls.
#pragma once

#include "detcore/abi/socket_receive_queue.hpp"
#include "detcore/stub/fs/buffers.hpp"

namespace reprise::stub {

inline SocketTable& get_socket_table() { return locate_socket_table(get_shared_state()); }
inline Socket& get_socket(const FileDescription& file) {
    return reprise::get_socket(get_shared_state(), file);
}

inline bool has_socket_features() { return is_corrected(Correction::socket_features); }

struct OpenSocket {
    Fd fd;
    FileDescription& file;
    Socket& socket;
};

// Records the socket in the current event. Ends the syscall if `fd` is not a socket.
OpenSocket use_socket(Fd fd);

Socket& allocate_socket(int family, int type, int protocol = 0);

// Registers the real socket in `result` as the descriptor of `socket`.
void register_socket(long result, Socket& socket, unsigned flags);

// Lets others reach the real socket.
void autobind_host_socket(const OpenSocket& open);

ucred get_process_credentials();

// Returns and clears the pending error, as a syscall result; zero if there is none.
long take_error(const OpenSocket& open);

// Connections: socket_connect.cpp

// Returns a TCP socket that is connected or listening to the unconnected state.
void disconnect_stream(const OpenSocket& open);

// A real socket can connect or listen only once, so this replaces one that has.
void renew_host_socket(const OpenSocket& open);

// Ports: socket_ports.cpp

// Whether `socket`, if bound to `bound`, would get what is sent to `host`.
bool matches_address(const Socket& socket, IpAddress bound, IpAddress host);

// Whether another socket or a closed connection prevents `socket` from binding `name`.
bool is_port_taken(const Socket& socket, const SocketName& name);

void bind_to_free_port(Socket& socket, SocketName name, Socket::PortOrigin origin);
bool is_allocated_ephemeral_port(uint32_t port);

inline bool is_on_port(const Socket& other, int protocol, uint32_t port) {
    return other.protocol == protocol && other.local.port == port;
}

// Names: socket_names.cpp

void register_name(Socket& socket, const SocketName& name, uint64_t node = 0);

// The first bound socket in the bucket of `name` that satisfies predicate(Socket&).
template <typename Predicate>
Socket* find_bound(const SocketName& name, uint64_t node, Predicate predicate) {
    for (Slot slot = get_socket_table().get_bucket(name, node); slot != 0;
         slot = get_socket_table().sockets[slot].next_bound)
        if (predicate(get_socket_table().sockets[slot])) return &get_socket_table().sockets[slot];
    return nullptr;
}

// Ends the call if the guest's address is not one for that socket.
SocketName read_name(const Socket& socket, const void* address, size_t size);

// `size` is the buffer's capacity on entry, and the full address size on return.
void copy_name_to_guest(const Socket& socket, const SocketName& name, void* address, socklen_t* size);

// Binds it to a free port or name, unless it has one.
void bind_implicitly(const OpenSocket& open, Socket::PortOrigin origin = Socket::PortOrigin::ephemeral);

// The address that a wildcard stands for as a destination, and the one from which `destination` is reached.
IpAddress resolve_destination(IpAddress host);
IpAddress select_source_address(const Socket& socket, IpAddress destination);

// The guest's listener or datagram socket that `sender` reaches under that name.
struct Route {
    Socket* receiver;
    bool is_private;  // the name is the guest's own, even if nothing receives there
};
Route find_route(const Socket& sender, const SocketName& destination);

// Delivers a multicast or broadcast datagram to each of the guest's sockets that receives it.
void send_to_group(const OpenSocket& open, const SocketName& destination, const DatagramHeader& datagram,
                   Buffers content);

// Multicast and broadcast: socket_groups.cpp

bool is_group_address(IpAddress address);

// Whether `address` is a group address that reaches no further than the guest.
bool is_internal_group(IpAddress address);

bool receives_group(const Socket& socket, IpAddress group, IpAddress source);

// A wildcard `source` stands for the whole group.
long set_group_membership(const Socket& socket, IpAddress group, IpAddress source, bool joins);

// External network: socket_external.cpp

// Zero if the guest may reach `destination` externally; otherwise the error of a machine with no network.
long check_external_route(const Socket& sender, const SocketName& destination, const Route& route);

// If `file` is an external socket, names `peer` in the current event.
void set_event_peer(const FileDescription& file, const SocketName& peer);

// Ends the time slice if `file` is inherited, so that the tracer forwards its output at once.
inline void flush_inherited_socket(const FileDescription& file) {
    if (file.inputs != 0) get_shared_state().time_slice.budget = 0;
}

// Makes the proxy at the first use of that destination. Ends the call if it has found no route there.
Socket& get_or_create_proxy(const OpenSocket& open, const SocketName& destination);

// Messages: socket_messages.cpp, and one file for each transport

long send_message(const OpenSocket& open, const msghdr& message, unsigned flags);
long receive_message(const OpenSocket& open, msghdr& message, unsigned flags);

// Each is one attempt, which fails with EAGAIN where the call would wait.
long send_by_kernel(const OpenSocket& open, const msghdr& message, unsigned flags);
long receive_by_kernel(const OpenSocket& open, msghdr& message, unsigned flags);
long send_to_stream(const OpenSocket& open, Buffers buffers, unsigned flags);
long receive_from_stream(const OpenSocket& open, Buffers buffers, unsigned flags);
long send_datagram(const OpenSocket& open, const msghdr& message, unsigned flags);
long receive_datagram(const OpenSocket& open, msghdr& message, unsigned flags);
long receive_datagram_error(const OpenSocket& open, msghdr& message);
long handle_netlink_request(const OpenSocket& open, Buffers request);

// Sends what MSG_MORE or UDP_CORK has held back.
void uncork_datagram(const OpenSocket& open);

// Whether the peer of stream `socket` can still send to it.
bool may_receive_more(const Socket& socket);

// Raises SIGURG in the owner of `receiver` once the current call has returned.
void signal_urgent_data(const Socket& receiver);

// A datagram socket's doorbell stays readable while it has a message or an error.
void drain_doorbell(const OpenSocket& open);

// For when the kernel has emptied a Unix datagram socket's queue.
void discard_unread_messages(Socket& socket);

inline Buffers make_buffers(const msghdr& message) { return {message.msg_iov, message.msg_iovlen}; }

// Triggers any fault early, so that a receive queue is never left partly written.
void prefault_buffers(Buffers buffers, size_t size);

// Copies up to `size` bytes at `offset` in `queue`. Returns the number copied.
size_t copy_from_queue(const BlockPool::Queue& queue, size_t offset, size_t size, Buffers to);

// Calls visit(cmsghdr&, std::span<char> data) for each. False if one is malformed.
template <typename Visit>
bool for_each_control(const msghdr& message, Visit visit) {
    for (size_t offset = 0; offset + sizeof(cmsghdr) <= message.msg_controllen;) {
        auto& header = *reinterpret_cast<cmsghdr*>(static_cast<char*>(message.msg_control) + offset);
        if (header.cmsg_len < sizeof header || header.cmsg_len > message.msg_controllen - offset)
            return false;
        visit(header, std::span(reinterpret_cast<char*>(&header + 1), header.cmsg_len - sizeof header));
        offset += CMSG_ALIGN(header.cmsg_len);
    }
    return true;
}

// Appends a control message to `message`, whose control buffer has `capacity` bytes in total.
void append_control(msghdr& message, size_t capacity, int level, int type, std::span<const std::byte> data);

template <typename T>
std::span<const std::byte> view_bytes(const T& object) {
    return std::as_bytes(std::span(&object, 1));
}

// Adds the control messages that the socket's options request, within `capacity` bytes in total.
void add_requested_controls(const Socket& socket, const DatagramHeader& datagram, msghdr& message,
                            size_t capacity);

// For other calls

long read_from_socket(Fd fd, Buffers buffers, unsigned flags);
long write_to_socket(Fd fd, Buffers buffers, unsigned flags);
long handle_socket_ioctl(Fd fd, unsigned request, void* argument);
long handle_interface_ioctl(unsigned request, void* argument);

// One attempt at a sendfile or splice where one end uses a receive queue.
inline bool uses_receive_queue(const FileDescription& file) {
    return file.kind == FileKind::socket && get_socket(file).uses_receive_queue;
}
long splice_through_receive_queue(Fd from, off_t* offset, Fd to, size_t size);

// Readiness: socket_readiness.cpp

// The real socket's poll events, made into those of the socket that it stands for.
uint32_t translate_poll_events(const Socket& socket, uint32_t real_events);

// Translates the `events` of epoll set `set_fd`, and drops those that become empty. Returns the new count.
size_t translate_epoll_events(Fd set_fd, std::span<epoll_event> events);

// Whether SO_RCVLOWAT keeps `socket` from polling as readable.
bool is_below_low_water_mark(const Socket& socket);

// Applies epoll_ctl `operation` to the latest registration of `socket`. False if that fails.
bool update_epoll_registration(const Socket& socket, int operation);

}  // namespace reprise::stub
