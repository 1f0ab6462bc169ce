#include "detcore/net/gateway.hpp"

#include "detcore/abi/segment_state.hpp"
#include "detcore/net/proxy.hpp"

namespace reprise {
namespace {

class Gateway : public ExternalSource {
public:
    Gateway(SharedState& shared, TaskTable& tasks, ExternalIo& external_io, const RunOptions& options)
        : shared_(shared),
          tasks_(tasks),
          external_io_(external_io),
          table_(locate_socket_table(shared_)),
          network_(options.external_network ? options.external_network
                                            : make_host_network(options.allowed_hosts)),
          listener_(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)) {
        for (const auto& [name, endpoint] : options.allowed_hosts) {
            table_.allowed_endpoints.push_back(endpoint);
            table_.has_name_server |= !name.empty();
        }
        const sockaddr any_name{AF_UNIX};
        socklen_t size = sizeof table_.gateway;
        if (::bind(listener_.get(), &any_name, sizeof any_name.sa_family) != 0 ||
            ::listen(listener_.get(), INT_MAX) != 0 ||
            ::getsockname(listener_.get(), reinterpret_cast<sockaddr*>(&table_.gateway), &size) != 0)
            fail_errno("cannot create the socket that --network=host needs");
    }

    // True even if no thread is blocked on a connection: a guest may sleep between polls.
    bool is_awaited() const override {
        return !tasks_.command_status &&
               std::ranges::any_of(proxies_, [](const auto& entry) { return entry.second.expects_more(); });
    }

    void add_poll_fds(std::vector<pollfd>& descriptors) const override {
        for (const auto& [number, proxy] : proxies_)
            if (const pollfd poll_fd = proxy.get_poll_fd(); poll_fd.events != 0)
                descriptors.push_back(poll_fd);
    }

    void forward_output() override {
        if (!is_awaited() || external_io_.is_following()) reset_throttle();
        for (const Slot slot : table_.new_proxies) open_proxy(table_.sockets[slot]);
        table_.new_proxies.clear();
        for (auto& [number, proxy] : proxies_)
            if (proxy.forward_output()) reset_throttle();
        std::erase_if(proxies_, [](const auto& entry) { return entry.second.is_closed(); });
    }

    void deliver_input() override {
        while (!deliver_available() && !shared_.settings.is_real_timing && is_awaited() &&
               is_ahead_of_real_time()) {
            std::vector<pollfd> fds;
            add_poll_fds(fds);
            external_io_.poll_fds(fds);
        }
    }

    bool replay_event(const ExternalEvent& event) override {
        if (event.kind != ExternalEvent::Kind::connected && event.kind != ExternalEvent::Kind::reply)
            return false;
        const auto found = proxies_.find(event.target);
        if (found == proxies_.end() || !external_io_.is_following()) return true;
        Proxy& proxy = found->second;
        auto last_progress = std::chrono::steady_clock::now();
        for (size_t buffered = 0; !proxy.fetch(event.size);) {
            const auto now = std::chrono::steady_clock::now();
            if (std::exchange(buffered, proxy.get_buffered_size()) != proxy.get_buffered_size())
                last_progress = now;
            if (now - last_progress > (buffered > 0 ? partial_reply_timeout : reply_timeout)) {
                external_io_.stop_following();
                break;
            }
            pollfd poll_fd = proxy.get_poll_fd();
            external_io_.poll_fds({&poll_fd, 1});
        }
        deliver(event.target, proxy);
        return true;
    }

private:
    // Timeouts for data that the followed run received. A shorter reply cannot be detected any other way.
    static constexpr std::chrono::seconds reply_timeout{30};
    static constexpr std::chrono::seconds partial_reply_timeout{3};

    // Any host process could connect to the listener.
    UniqueFd accept_from(pid_t connector) const {
        for (;;) {
            UniqueFd end(::accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
            ucred peer{};
            socklen_t size = sizeof peer;
            if (!end || ::getsockopt(end.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
                peer.pid == connector)
                return end;
        }
    }

    void open_proxy(Socket& socket) {
        const bool is_stream = socket.is_stream();
        const int family = !socket.is_ip() ? AF_UNIX : socket.local.host.is_v4() ? AF_INET : AF_INET6;
        const SocketAddress address = to_socket_address(family, socket.local);
        const Destination destination{is_stream ? SOCK_STREAM : SOCK_DGRAM,
                                      {reinterpret_cast<const char*>(&address.bytes), address.size}};
        UniqueFd notify_socket = is_stream ? accept_from(socket.connector_pid)
                                           : UniqueFd(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
        if (!notify_socket) fail_errno("cannot accept the guest's external connection");
        external_io_.log_connection(format_socket_name(socket.local));
        proxies_.try_emplace(connections_++, shared_, socket, std::move(notify_socket),
                             network_->connect(destination));
        reset_throttle();
    }

    bool deliver(uint32_t number, Proxy& proxy) {
        const std::optional<Proxy::Delivery> delivery = proxy.deliver();
        if (delivery) external_io_.log_event(delivery->kind, number, delivery->size);
        return delivery.has_value();
    }

    bool deliver_available() {
        bool has_any = false;
        for (auto& [number, proxy] : proxies_) {
            proxy.fetch(proxy.get_receive_capacity());
            has_any |= deliver(number, proxy);
        }
        return has_any;
    }

    // A guest that busy-polls advances virtual time far faster than real time, and would hit its own timeout.
    void reset_throttle() { throttle_start_ = {shared_.now, std::chrono::steady_clock::now()}; }
    bool is_ahead_of_real_time() const {
        const std::chrono::nanoseconds passed(shared_.now - throttle_start_.first);
        return passed >
               std::chrono::steady_clock::now() - throttle_start_.second + std::chrono::milliseconds(1);
    }

    SharedState& shared_;
    TaskTable& tasks_;
    ExternalIo& external_io_;
    SocketTable& table_;
    std::shared_ptr<ExternalNetwork> network_;
    UniqueFd listener_;
    std::map<uint32_t, Proxy> proxies_;
    uint32_t connections_ = 0;
    std::pair<VirtualTime, std::chrono::steady_clock::time_point> throttle_start_;
};

}  // namespace

std::unique_ptr<ExternalSource> make_gateway(SharedState& shared, TaskTable& tasks, ExternalIo& external_io,
                                             const RunOptions& options) {
    return std::make_unique<Gateway>(shared, tasks, external_io, options);
}

}  // namespace reprise
