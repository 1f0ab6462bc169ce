// A server outside the guest, which the test itself runs on loopback or in a directory of its own.
#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <thread>

#include "base/unique_fd.hpp"

namespace reprise {

class HostServer {
public:
    // Gets each connection in turn, or the datagram socket whenever it is readable, and the count so far.
    using Serve = std::function<void(int fd, int earlier)>;

    // On a free port of 127.0.0.1. With nothing to serve it only holds the port.
    HostServer(int type, Serve serve);
    HostServer(const std::string& path, Serve serve);

    std::string get_port() const;
    int get_request_count() const { return request_count_; }

private:
    void start(bool is_stream, Serve serve);

    UniqueFd socket_;
    std::atomic<int> request_count_ = 0;
    std::jthread thread_;
};

void send_all(int fd, std::string_view bytes);
std::string receive_until_eof(int fd);

}  // namespace reprise
