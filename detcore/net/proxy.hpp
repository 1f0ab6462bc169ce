// The peer of one of the guest's external connections. It updates the socket model as a guest socket would.
#pragma once

#include "base/unique_fd.hpp"
#include "detcore/abi/socket_table.hpp"
#include "detcore/api/external_network.hpp"
#include "detcore/api/schedule.hpp"

namespace reprise {

class Proxy {
public:
    struct Delivery {
        ExternalEvent::Kind kind;
        uint64_t size;
    };

    // `notify_socket` is the host socket that backs `socket`: see socket_receive_queue.hpp.
    Proxy(SharedState& shared, Socket& socket, UniqueFd notify_socket,
          std::unique_ptr<ExternalConnection> connection);

    // Sends all that the guest has written. False if that was nothing.
    bool forward_output();

    // Fetches the connect result, or up to `size` bytes. Returns true once nothing is left to wait for.
    bool fetch(size_t size);
    size_t get_buffered_size() const { return buffered_.size(); }

    // Gives the guest the first thing that has been fetched.
    std::optional<Delivery> deliver();

    // Gives the guest stream `bytes` that come from elsewhere than the connection. None is EOF.
    void deliver_bytes(std::string bytes);

    const ExternalConnection& get_connection() const { return *connection_; }
    Socket* find_guest_socket() const { return is_closed() ? nullptr : table_.find(guest_); }
    size_t get_receive_capacity() const;
    bool expects_more() const;
    pollfd get_poll_fd() const;
    bool is_closed() const { return !notify_socket_; }

private:
    enum class Stage : uint8_t { connecting, open, at_end, failed };

    Fd get_notify_fd() const { return Fd{notify_socket_.get()}; }
    void deliver_connect_result(Socket& guest, int error);
    void deliver_end(Socket& guest, int error);
    void deliver_datagram(Socket& guest, std::string message, int error);
    void close();

    SharedState& shared_;
    SocketTable& table_;
    Socket& socket_;
    SocketRef guest_;
    UniqueFd notify_socket_;
    std::unique_ptr<ExternalConnection> connection_;
    bool is_stream_;
    Stage stage_;
    bool has_ended_sending_ = false;

    // Fetched bytes, and the status that follows them: a connect result, the end of a datagram, or EOF.
    std::string buffered_;
    std::optional<int> completion_;
};

}  // namespace reprise
