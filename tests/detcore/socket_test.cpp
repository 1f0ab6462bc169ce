#include <doctest/doctest.h>
#include <poll.h>

#include "base/unique_fd.hpp"
#include "detcore/abi/socket_receive_queue.hpp"
#include "tests/detcore/shared_state_fixture.hpp"

namespace reprise {
namespace {

// An established TCP connection.
struct SocketFixture : SharedStateFixture {
    SocketFixture() {
        client.peer = table.make_ref(server);
        server.peer = table.make_ref(client);
    }

    Socket& create_socket() {
        Socket& socket = table.sockets[table.sockets.allocate()];
        socket = {.family = AF_INET,
                  .type = SOCK_STREAM,
                  .stage = Socket::Stage::connected,
                  .uses_receive_queue = true,
                  .serial = ++shared.last_serial};
        return socket;
    }

    void enqueue_bytes(Socket& receiver, std::string_view bytes) {
        table.blocks.append(receiver.receive_queue, bytes.data(), bytes.size());
    }

    SocketTable& table = locate_socket_table(shared);
    Socket& client = create_socket();
    Socket& server = create_socket();
};

bool is_ready(const UniqueFd& fd, short events) {
    pollfd request{fd.get(), events, 0};
    return ::poll(&request, 1, 0) == 1;
}

TEST_CASE_FIXTURE(SocketFixture, "the TCP state follows the shutdown of each end") {
    CHECK(table.get_tcp_state(client) == TCP_ESTABLISHED);
    client.shut_for_writing = true;
    CHECK(table.get_tcp_state(client) == TCP_FIN_WAIT2);
    CHECK(table.get_tcp_state(server) == TCP_CLOSE_WAIT);
    server.shut_for_writing = true;
    CHECK(table.get_tcp_state(client) == TCP_CLOSE);
}

TEST_CASE_FIXTURE(SocketFixture, "close resets the peer only with unread data or a zero linger time") {
    int expected_error = ECONNRESET;
    SUBCASE("orderly close") { expected_error = 0; }
    SUBCASE("unread data") { enqueue_bytes(server, "unread"); }
    SUBCASE("SO_LINGER") { server.options.linger_option = {1, 0}; }
    close_socket(shared, server);
    CHECK(client.error == expected_error);
    CHECK(table.get_tcp_state(client) == (expected_error == 0 ? TCP_CLOSE_WAIT : TCP_CLOSE));
}

TEST_CASE_FIXTURE(SocketFixture, "closing a listener resets its unaccepted connections") {
    Socket& listener = create_socket();
    listener.stage = Socket::Stage::listening;
    listener.first_child = table.sockets.get_slot(server);
    close_socket(shared, listener);
    CHECK(table.find(client.peer) == nullptr);
    CHECK(client.error == ECONNRESET);
}

TEST_CASE_FIXTURE(SocketFixture, "close frees the port and the queue, and a reused slot is not the peer") {
    const size_t free_bytes = table.blocks.get_free_bytes();
    const SocketName name{loopback_v4, 8080};
    server.local = name;
    server.is_bound = true;
    table.get_bucket(name, 0) = client.peer.slot;
    enqueue_bytes(server, std::string(10'000, 'x'));
    close_socket(shared, server);
    CHECK(table.get_bucket(name, 0) == 0);
    CHECK(table.blocks.get_free_bytes() == free_bytes);
    REQUIRE(table.sockets.get_slot(create_socket()) == client.peer.slot);
    CHECK(table.find(client.peer) == nullptr);
}

TEST_CASE_FIXTURE(SocketFixture, "a receive queue keeps byte order across blocks") {
    std::string sent;
    for (int i = 0; sent.size() < size_t{3} * BlockPool::block_size; i++) sent += std::to_string(i);
    enqueue_bytes(server, sent.substr(0, 5000));
    table.blocks.drop(server.receive_queue, 4100);
    enqueue_bytes(server, sent.substr(5000));
    std::string received(server.receive_queue.size, '\0');
    table.blocks.copy(server.receive_queue, 0, received.data(), received.size());
    CHECK(received == sent.substr(4100));
}

TEST_CASE_FIXTURE(SocketFixture, "the real sockets poll as the receive queue's fill level requires") {
    std::array<int, 2> fds{};
    REQUIRE(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds.data()) == 0);
    const UniqueFd client_fd(fds[0]), server_fd(fds[1]);
    for (const int fd : fds) configure_doorbell(Fd{fd});
    server.options.at<SOL_SOCKET, SO_RCVBUF>() = 300;
    const auto send_bytes = [&](size_t size) {
        enqueue_bytes(server, std::string(size, 'x'));
        notify_stream_receiver(shared, Fd{client_fd.get()}, client, server, size);
    };
    const auto receive_bytes = [&](size_t size) {
        consume_stream(shared, Fd{server_fd.get()}, server, size);
    };

    send_bytes(299);
    CHECK(is_ready(server_fd, POLLIN));
    CHECK(is_ready(client_fd, POLLOUT));
    send_bytes(1);
    CHECK_FALSE(is_ready(client_fd, POLLOUT));

    // Backpressure lasts until a third of the capacity is free.
    receive_bytes(99);
    CHECK(get_stream_free_bytes(table, client, server) == 0);
    CHECK_FALSE(is_ready(client_fd, POLLOUT));
    receive_bytes(1);
    CHECK(get_stream_free_bytes(table, client, server) == 100);
    CHECK(is_ready(client_fd, POLLOUT));
    CHECK(is_ready(server_fd, POLLIN));
    receive_bytes(200);
    CHECK_FALSE(is_ready(server_fd, POLLIN));
}

}  // namespace
}  // namespace reprise
