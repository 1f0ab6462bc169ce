// The network beyond the guest, as a run with `--network=host` or `--allow-host` uses it. Nothing else
// touches a real socket, so a recorder can wrap this and a replay can stand in for it.
#pragma once

#include <poll.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/unique_fd.hpp"
#include "detcore/abi/socket_address.hpp"

namespace reprise {

struct AllowedHost {
    std::string name;  // that resolved to the address; empty if the user gave the address
    Endpoint endpoint;
};

// `address` is a sockaddr_in or a sockaddr_in6.
Endpoint to_endpoint(const sockaddr& address);

// 127.0.0.1:80 or [::1]:80.
std::string format_endpoint(const Endpoint& endpoint);

// An endpoint, a path, or @ and an abstract name. It is not escaped.
std::string format_socket_name(const SocketName& name);

struct Destination {
    int type;             // SOCK_STREAM, SOCK_DGRAM or SOCK_SEQPACKET
    std::string address;  // the bytes of a sockaddr_in, sockaddr_in6 or sockaddr_un
};

// Bytes of a stream, or one whole message. No bytes and no error is the end of a stream.
struct Reply {
    std::string bytes;
    int error = 0;
};

// No method blocks for the peer's reply.
class ExternalConnection {
public:
    virtual ~ExternalConnection() = default;

    // 0 once connected, the errno on failure, nullopt while in progress.
    virtual std::optional<int> get_connect_result() = 0;

    // Accepts all of `bytes`, so that the guest cannot observe how fast the peer reads.
    virtual void send(std::string_view bytes) = 0;
    virtual void shutdown_write() = 0;

    // Returns nullopt if no data is available. `max_size` applies only to streams.
    virtual std::optional<Reply> receive(size_t max_size) = 0;

    // Sends what `send` has buffered, and returns the pollfd to wait on for more progress.
    virtual pollfd flush_pending() { return {-1, 0, 0}; }

    // Whether the peer has refused bytes that `send` accepted.
    virtual bool has_send_failed() const { return false; }
};

class ExternalNetwork {
public:
    virtual ~ExternalNetwork() = default;

    // A run's connections are numbered from zero in the order of these calls: see ExternalEvent::target.
    virtual std::unique_ptr<ExternalConnection> connect(const Destination& destination) = 0;
};

// The real one. Unless `allowed_hosts` is empty, it opens sockets only to those.
std::shared_ptr<ExternalNetwork> make_host_network(std::vector<AllowedHost> allowed_hosts);

// Wraps the connected stream `socket`, without changing its flags.
std::unique_ptr<ExternalConnection> make_host_connection(UniqueFd socket, bool allows_shutdown);

}  // namespace reprise
