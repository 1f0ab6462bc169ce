#include "tests/network/host_server.hpp"

#include <netinet/in.h>
#include <poll.h>
#include <sys/un.h>

#include <array>

#include "base/error.hpp"

namespace reprise {
namespace {

template <typename Address>
UniqueFd make_bound_socket(int family, int type, const Address& address) {
    UniqueFd socket(::socket(family, type | SOCK_CLOEXEC, 0));
    if (::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
        fail_errno("cannot bind the test's server");
    return socket;
}

}  // namespace

HostServer::HostServer(int type, Serve serve)
    : socket_(make_bound_socket(AF_INET, type, sockaddr_in{AF_INET, 0, {htonl(INADDR_LOOPBACK)}})) {
    if (serve) start(type == SOCK_STREAM, std::move(serve));
}

HostServer::HostServer(const std::string& path, Serve serve) {
    sockaddr_un address{AF_UNIX};
    path.copy(address.sun_path, sizeof address.sun_path);
    socket_ = make_bound_socket(AF_UNIX, SOCK_STREAM, address);
    start(true, std::move(serve));
}

void HostServer::start(bool is_stream, Serve serve) {
    if (is_stream) ::listen(socket_.get(), SOMAXCONN);
    thread_ = std::jthread([this, is_stream, serve = std::move(serve)](const std::stop_token& stop) {
        while (!stop.stop_requested()) {
            if (pollfd poll_entry{socket_.get(), POLLIN, 0}; ::poll(&poll_entry, 1, 10) <= 0) continue;
            const UniqueFd connection(is_stream ? ::accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC)
                                                : -1);
            serve(is_stream ? connection.get() : socket_.get(), request_count_++);
        }
    });
}

std::string HostServer::get_port() const {
    sockaddr_in address{};
    socklen_t size = sizeof address;
    ::getsockname(socket_.get(), reinterpret_cast<sockaddr*>(&address), &size);
    return std::to_string(ntohs(address.sin_port));
}

void send_all(int fd, std::string_view bytes) { ::send(fd, bytes.data(), bytes.size(), MSG_NOSIGNAL); }

std::string receive_until_eof(int fd) {
    std::string all;
    std::array<char, 65536> part{};
    for (ssize_t size = 0; (size = ::read(fd, part.data(), part.size())) > 0;)
        all.append(part.data(), static_cast<size_t>(size));
    return all;
}

}  // namespace reprise
