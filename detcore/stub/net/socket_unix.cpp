// Messages between the guest's Unix sockets. The kernel carries the data; names, ids and descriptions are
// translated here.
#include "detcore/stub/fs/descriptors.hpp"
#include "detcore/stub/net/socket.hpp"
#include "detcore/stub/record/recorded_results.hpp"

namespace reprise::stub {
namespace {

constexpr size_t max_control_bytes = 8192;

template <typename T>
std::span<T> view_as(std::span<char> data) {
    return {reinterpret_cast<T*>(data.data()), data.size() / sizeof(T)};
}

bool is_control(const cmsghdr& header, int type) {
    return header.cmsg_level == SOL_SOCKET && header.cmsg_type == type;
}

const SenderId& register_sender(GuestId id) {
    SenderId& sender =
        get_socket_table().senders[static_cast<uint32_t>(id) % get_socket_table().senders.size()];
    if (sender.guest != id)
        sender = {id, static_cast<pid_t>(id == get_shared_state().get_current_process().id
                                             ? host_syscall(SYS_getpid)
                                             : upcall(UpcallKind::host_id, {to_word(id)}))};
    return sender;
}

// The host reuses pids, so this returns the newest guest with pid `host`.
GuestId find_guest_sender(pid_t host) {
    GuestId id = GuestId::none;
    for (const SenderId& sender : get_socket_table().senders)
        if (sender.host == host) id = std::max(id, sender.guest);
    return id;
}

// On a copy of the guest's control messages.
void prepare_controls(const msghdr& message) {
    uint32_t passed = get_socket_table().passed.size();
    for_each_control(message, [&](const cmsghdr& header, std::span<char> data) {
        add_to_digest(data.data(), data.size());
        if (is_control(header, SCM_RIGHTS)) passed += static_cast<uint32_t>(view_as<Fd>(data).size());
        if (!is_control(header, SCM_CREDENTIALS)) return;
        for (ucred& credentials : view_as<ucred>(data)) {
            credentials.pid = register_sender(GuestId{credentials.pid}).host;
            if (!is_replaying()) continue;
            credentials.uid = static_cast<uid_t>(unrecorded_syscall(SYS_getuid));
            credentials.gid = static_cast<gid_t>(unrecorded_syscall(SYS_getgid));
        }
    });
    if (passed > max_passed_descriptions) finish_syscall(-ETOOMANYREFS);
}

void register_passed_descriptions(const msghdr& message, const Socket& receiver) {
    auto& passed = get_socket_table().passed;
    const uint32_t before = passed.size();
    for_each_control(message, [&](const cmsghdr& header, std::span<char> data) {
        if (!is_control(header, SCM_RIGHTS)) return;
        for (const Fd fd : view_as<Fd>(data)) {
            get_description(fd).references++;
            passed.push_back(
                {get_socket_table().make_ref(receiver), get_fd_table().find_entry(fd)->description});
        }
    });
    if (passed.size() > before) (passed.end() - 1)->ends_message = true;
}

PassedDescription* find_next_passed(const Socket& receiver, PassedDescription* from) {
    return std::find_if(from, get_socket_table().passed.end(), [&](const PassedDescription& passed) {
        return passed.receiver.serial == receiver.serial;
    });
}

// Takes those of the oldest message that has any. The kernel has closed the ones that did not fit in
// `received`.
void receive_passed_descriptions(const Socket& receiver, std::span<const Fd> received, unsigned flags) {
    auto& passed = get_socket_table().passed;
    PassedDescription* next = find_next_passed(receiver, passed.begin());
    for (size_t i = 0; next != passed.end(); i++) {
        const PassedDescription taken = *next;
        FileDescription& file = get_shared_state().descriptions[taken.description];
        if (i < received.size())
            register_duplicate(value(received[i]), file, (flags & MSG_CMSG_CLOEXEC) != 0);
        if ((flags & MSG_PEEK) != 0) {
            next++;
        } else {
            passed.erase(next);
            release_description(get_shared_state(), file);
            next = find_next_passed(receiver, passed.begin());
        }
        if (taken.ends_message) return;
    }
}

void translate_controls(const Socket& receiver, const msghdr& message, unsigned flags) {
    std::span<const Fd> received;
    // Credentials come first, so only past them can a truncation mean that descriptors were dropped.
    bool is_past_credentials = receiver.options.at<SOL_SOCKET, SO_PASSCRED>() == 0;
    for_each_control(message, [&](const cmsghdr& header, std::span<char> data) {
        if (is_control(header, SCM_RIGHTS)) received = view_as<const Fd>(data);
        if (is_control(header, SCM_CREDENTIALS) && data.size() >= sizeof(pid_t)) {
            pid_t& sender = view_as<pid_t>(data)[0];
            sender = value(find_guest_sender(sender));
            is_past_credentials = data.size() == sizeof(ucred);
            for (uint32_t& id : view_as<uint32_t>(data).subspan(1))
                id = record_or_replay_value(query_credentials, id);
        }
        add_to_digest(data.data(), data.size());
    });
    if (!received.empty() || ((message.msg_flags & MSG_CTRUNC) != 0 && is_past_credentials))
        receive_passed_descriptions(receiver, received, flags);
}

}  // namespace

void discard_unread_messages(Socket& socket) {
    get_socket_table().blocks.clear(socket.receive_queue);
    while (find_next_passed(socket, get_socket_table().passed.begin()) != get_socket_table().passed.end())
        receive_passed_descriptions(socket, {}, 0);
}

// A datagram's header goes to the receiver's receive queue, in step with the kernel's queue.
long send_by_kernel(const OpenSocket& open, const msghdr& message, unsigned flags) {
    Socket& socket = open.socket;
    const bool is_datagram = socket.type == SOCK_DGRAM;
    Socket* receiver = get_socket_table().find(socket.peer);
    msghdr host_message = message;
    if (is_datagram && message.msg_name != nullptr && message.msg_namelen > 0) {
        const SocketName destination = read_name(socket, message.msg_name, message.msg_namelen);
        const Route route = find_route(socket, destination);
        if ((receiver = route.receiver) == nullptr) {
            check_result(check_external_route(socket, destination, route));
            get_or_create_proxy(open, destination);
            return send_datagram(open, message, flags);
        }
        if (receiver->type != socket.type) return -EPROTOTYPE;
        host_message.msg_name = &receiver->autobind_address;
        host_message.msg_namelen = sizeof(AutobindAddress);
    }
    if (is_datagram && get_socket_table().blocks.get_free_bytes() < sizeof(DatagramHeader)) return -ENOBUFS;

    alignas(cmsghdr) std::array<char, max_control_bytes> controls;
    if (message.msg_controllen > controls.size()) return -ENOBUFS;
    host_message.msg_control = std::memcpy(controls.data(), message.msg_control, message.msg_controllen);
    prepare_controls(host_message);
    register_sender(get_shared_state().get_current_process().id);

    const long result = host_syscall(SYS_sendmsg, open.fd, &host_message, flags);
    if (result == -ECONNREFUSED && receiver == nullptr) {
        socket.stage = Socket::Stage::unconnected;
        discard_unread_messages(socket);
    }
    if (result < 0 || receiver == nullptr || (result == 0 && socket.is_stream())) return result;
    register_passed_descriptions(host_message, *receiver);
    notify_channels(receiver->channels);
    if ((flags & MSG_OOB) != 0) signal_urgent_data(*receiver);
    if (is_datagram) {
        const DatagramHeader datagram{.sender = socket.local, .time = get_shared_state().now};
        get_socket_table().blocks.append(receiver->receive_queue, &datagram, sizeof datagram);
    }
    return result;
}

long receive_by_kernel(const OpenSocket& open, msghdr& message, unsigned flags) {
    Socket& socket = open.socket;
    msghdr host_message = message;
    host_message.msg_name = nullptr;
    const long result = host_syscall(SYS_recvmsg, open.fd, &host_message, flags);
    if (result < 0) return result;
    const size_t control_capacity = std::exchange(message.msg_controllen, host_message.msg_controllen);
    message.msg_flags = host_message.msg_flags;
    translate_controls(socket, host_message, flags);
    if ((flags & MSG_PEEK) == 0 && (result > 0 || !socket.is_stream())) notify_channels(socket.channels);

    DatagramHeader datagram{};
    if (socket.receive_queue.size > 0) {
        datagram = peek_datagram_header(get_socket_table(), socket);
        if ((flags & MSG_PEEK) == 0) get_socket_table().blocks.drop(socket.receive_queue, sizeof datagram);
        add_requested_controls(socket, datagram, message, control_capacity);
    }
    if (message.msg_name == nullptr) return result;
    const SocketName& sender = socket.type == SOCK_DGRAM ? datagram.sender : socket.remote;
    if (sender.path.view().empty()) {
        message.msg_namelen = 0;
    } else {
        copy_name_to_guest(socket, sender, message.msg_name, &message.msg_namelen);
    }
    return result;
}

}  // namespace reprise::stub
