// Translates the readiness of a real socket into that of the guest's socket.
#include "detcore/stub/net/socket.hpp"

namespace reprise::stub {
namespace {

constexpr uint32_t read_events = POLLIN | POLLRDNORM;

bool is_event_of(const Socket& socket, const FileDescription& set, const epoll_event& event) {
    return socket.serial != 0 && socket.epoll.set_serial == set.serial && socket.epoll.data == event.data.u64;
}

void translate_hang_up(const FileDescription& set, epoll_event& event) {
    for (Slot slot = 1; slot <= get_socket_table().sockets.get_last_used_slot(); slot++) {
        const Socket& socket = get_socket_table().sockets[slot];
        if (!is_event_of(socket, set, event)) continue;
        // The kernel has counted the event as delivered, so it cannot be dropped entirely.
        if (const uint32_t events = translate_poll_events(socket, event.events)) event.events = events;
        return;
    }
}

void translate_inexact_event(const Socket& socket, epoll_event& event) {
    const uint32_t events = translate_poll_events(socket, event.events);
    // The kernel has disarmed a one-shot registration.
    if (events != 0 || (socket.epoll.events & EPOLLONESHOT) == 0 ||
        update_epoll_registration(socket, EPOLL_CTL_MOD))
        event.events = events;
}

}  // namespace

bool is_below_low_water_mark(const Socket& socket) {
    return socket.is_tcp() && socket.low_water_mark > 1 && socket.stage == Socket::Stage::connected &&
           socket.receive_queue.size < socket.low_water_mark && !socket.has_backpressure &&
           may_receive_more(socket);
}

bool update_epoll_registration(const Socket& socket, int operation) {
    const FileDescription* member = get_fd_table().find(socket.epoll.member);
    if (socket.epoll.set_serial == 0 || member == nullptr || member->kind != FileKind::socket ||
        &get_socket(*member) != &socket)
        return false;
    Fd set_fd = Fd::none;
    get_fd_table().for_each([&](Fd fd, DescriptorEntry& entry) {
        if (get_shared_state().descriptions[entry.description].serial == socket.epoll.set_serial) set_fd = fd;
    });
    epoll_event interest{socket.epoll.events, {.u64 = socket.epoll.data}};
    return host_syscall(SYS_epoll_ctl, set_fd, operation, socket.epoll.member, &interest) == 0;
}

uint32_t translate_poll_events(const Socket& socket, uint32_t real_events) {
    if (!socket.uses_receive_queue) return real_events;
    if (real_events == 0 && (socket.is_stream() || !has_socket_features())) return 0;
    uint32_t hidden = POLLERR;
    // A Unix socket hangs up as soon as its peer closes. TCP knows only that the peer has stopped sending.
    if (socket.is_tcp() && socket.stage == Socket::Stage::connected && !socket.was_reset &&
        !socket.shut_for_writing)
        hidden |= POLLHUP;
    if (socket.was_disconnected) hidden |= read_events | POLLRDHUP;
    const bool has_only_error = !socket.is_stream() && socket.has_error() && socket.receive_queue.size == 0 &&
                                !socket.shut_for_reading && has_socket_features();
    if (has_only_error || is_below_low_water_mark(socket)) hidden |= read_events;
    return (real_events & ~hidden) | (socket.has_error() ? POLLERR : 0);
}

size_t translate_epoll_events(Fd set_fd, std::span<epoll_event> events) {
    const FileDescription& set = get_description(set_fd);
    for (epoll_event& event : events)
        if ((event.events & EPOLLHUP) != 0) translate_hang_up(set, event);
    if (events.empty() || get_socket_table().inexact_sockets.empty()) return events.size();
    get_socket_table().inexact_sockets.erase_if([&](SocketRef ref) {
        const Socket* socket = get_socket_table().find(ref);
        if (socket == nullptr || !socket->has_inexact_doorbell()) return true;
        // Other members may have the same epoll_data, but this one causes at most one event.
        const auto event = std::ranges::find_if(
            events, [&](const epoll_event& each) { return is_event_of(*socket, set, each); });
        if (event != events.end() && socket->doorbell_bytes > 0) translate_inexact_event(*socket, *event);
        return false;
    });
    return events.size() -
           std::ranges::remove_if(events, [](const epoll_event& each) { return each.events == 0; }).size();
}

}  // namespace reprise::stub
