// The host's own sockets.
#include <sys/socket.h>

#include <cerrno>
#include <chrono>
#include <deque>
#include <utility>

#include "base/unique_fd.hpp"
#include "detcore/net/name_server.hpp"

namespace reprise {
namespace {

class HostConnection : public ExternalConnection {
public:
    explicit HostConnection(const Destination& destination) : is_stream_(destination.type == SOCK_STREAM) {
        sockaddr_storage address{};
        const size_t size = destination.address.copy(reinterpret_cast<char*>(&address), sizeof address);
        socket_ = UniqueFd(::socket(address.ss_family, destination.type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
        const bool is_connected = socket_ && ::connect(socket_.get(), reinterpret_cast<sockaddr*>(&address),
                                                       static_cast<socklen_t>(size)) == 0;
        if (is_connected || errno != EINPROGRESS) connect_result_ = is_connected ? 0 : errno;
    }
    HostConnection(UniqueFd socket, bool allows_shutdown)
        : socket_(std::move(socket)),
          is_stream_(true),
          allows_shutdown_(allows_shutdown),
          connect_result_(0) {}
    HostConnection(const HostConnection&) = delete;
    HostConnection& operator=(const HostConnection&) = delete;
    ~HostConnection() override { flush_until(0, close_timeout_ms); }

    std::optional<int> get_connect_result() override {
        if (!connect_result_ && wait_until_writable(0)) {
            socklen_t size = sizeof(int);
            ::getsockopt(socket_.get(), SOL_SOCKET, SO_ERROR, &connect_result_.emplace(), &size);
        }
        return connect_result_;
    }

    void send(std::string_view bytes) override {
        if (!is_stream_) return send_message(bytes);
        unsent_.emplace_back(bytes);
        unsent_size_ += bytes.size();
        flush_until(max_unsent, send_timeout_ms);
    }

    void shutdown_write() override {
        shutdown_pending_ = allows_shutdown_;
        flush_pending();
    }

    std::optional<Reply> receive(size_t max_size) override {
        if (is_stream_ || error_ == 0) {
            std::string bytes(is_stream_ ? max_size : max_message_size, '\0');
            const ssize_t size = ::recv(socket_.get(), bytes.data(), bytes.size(), 0);
            if (size < 0 && errno == EAGAIN) return std::nullopt;
            if (size < 0) return Reply{.error = errno};
            bytes.resize(static_cast<size_t>(size));
            if (size > 0) return Reply{.bytes = std::move(bytes)};
        }
        return Reply{.error = std::exchange(error_, 0)};
    }

    pollfd flush_pending() override {
        flush_until(0, 0);
        if (unsent_.empty() && std::exchange(shutdown_pending_, false)) ::shutdown(socket_.get(), SHUT_WR);
        return {socket_.get(),
                static_cast<short>(connect_result_ && unsent_.empty() ? POLLIN : POLLIN | POLLOUT), 0};
    }

    bool has_send_failed() const override { return error_ != 0; }

private:
    static constexpr size_t max_message_size = 256 << 10;

    // Above this many unsent bytes the guest is paused, in real time only, as long as the peer keeps reading.
    static constexpr size_t max_unsent = 4 << 20;
    static constexpr int send_timeout_ms = 20;
    static constexpr int close_timeout_ms = 10'000;

    // Signals cut a poll short, and the tracer gets one at each tick.
    bool wait_until_writable(int milliseconds) const {
        const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(milliseconds);
        pollfd poll_fd{socket_.get(), POLLOUT, 0};
        while (::poll(&poll_fd, 1, milliseconds) <= 0)
            if (std::chrono::steady_clock::now() >= end) return false;
        return true;
    }

    // The kernel tells of an error once, so one that a send has met is kept for `receive`.
    void send_message(std::string_view bytes) {
        wait_until_writable(close_timeout_ms);
        if (::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) < 0 && errno != EAGAIN)
            error_ = errno;
    }

    void flush_until(size_t size, int milliseconds) {
        while (!unsent_.empty()) {
            std::string& oldest = unsent_.front();
            const ssize_t sent =
                ::send(socket_.get(), oldest.data(), oldest.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
            if (sent >= 0) {
                unsent_size_ -= static_cast<size_t>(sent);
                if (oldest.erase(0, static_cast<size_t>(sent)).empty()) unsent_.pop_front();
            } else if (errno != EAGAIN) {
                error_ = errno;
                unsent_.clear();
                unsent_size_ = 0;
            } else if (unsent_size_ <= size || !wait_until_writable(milliseconds)) {
                return;
            }
        }
    }

    UniqueFd socket_;
    bool is_stream_;
    bool allows_shutdown_ = true;
    bool shutdown_pending_ = false;
    int error_ = 0;
    std::optional<int> connect_result_;
    std::deque<std::string> unsent_;
    size_t unsent_size_ = 0;
};

class HostNetwork : public ExternalNetwork {
public:
    explicit HostNetwork(std::vector<AllowedHost> allowed_hosts) : allowed_hosts_(std::move(allowed_hosts)) {}

    // Of the destinations that are not allowed, the stub passes on only name servers.
    std::unique_ptr<ExternalConnection> connect(const Destination& destination) override {
        if (!is_allowed(destination)) return connect_to_name_server(allowed_hosts_);
        return std::make_unique<HostConnection>(destination);
    }

private:
    bool is_allowed(const Destination& destination) const {
        if (allowed_hosts_.empty()) return true;
        sockaddr_storage address{};
        destination.address.copy(reinterpret_cast<char*>(&address), sizeof address);
        return address.ss_family != AF_UNIX &&
               std::ranges::contains(allowed_hosts_, to_endpoint(reinterpret_cast<sockaddr&>(address)),
                                     &AllowedHost::endpoint);
    }

    std::vector<AllowedHost> allowed_hosts_;
};

}  // namespace

std::shared_ptr<ExternalNetwork> make_host_network(std::vector<AllowedHost> allowed_hosts) {
    return std::make_shared<HostNetwork>(std::move(allowed_hosts));
}

std::unique_ptr<ExternalConnection> make_host_connection(UniqueFd socket, bool allows_shutdown) {
    return std::make_unique<HostConnection>(std::move(socket), allows_shutdown);
}

}  // namespace reprise
