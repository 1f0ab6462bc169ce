// --network=host: the guest reaches servers that the test runs, and their replies are external input.
#include <sys/socket.h>

#include <future>

#include "tests/network/host_server.hpp"
#include "tests/network/python_guest.hpp"

namespace reprise {
namespace {

using namespace std::chrono_literals;

CommandResult verify_with_host(const std::string& script, const std::string& argument,
                               const std::string& timing = "real") {
    return run_reprise(
        make_python_command({"--verify", "--network=host", "--timing", timing}, script, argument));
}

CommandResult verify_client(const std::string& script, const HostServer& server,
                            const std::string& timing = "real") {
    return verify_with_host("client = create_connection(('127.0.0.1', given))\n" + script, server.get_port(),
                            timing);
}

void echo_at_eof(int fd, int /*earlier*/) { send_all(fd, receive_until_eof(fd)); }

void reply_after_delay(int fd, int /*earlier*/) {
    std::this_thread::sleep_for(200ms);
    send_all(fd, "late");
}

}  // namespace

TEST_CASE("a large exchange verifies, and each run makes its own connection") {
    const HostServer server(SOCK_STREAM, echo_at_eof);
    check_success(verify_client(R"(
sent = bytes(range(251)) * 30000
client.sendall(sent)
client.shutdown(SHUT_WR)
print(client.makefile('rb').read() == sent, client.getpeername()[1] == int(given)))",
                                server),
                  "True True\n");
    CHECK(server.get_request_count() == 2);
}

TEST_CASE("a virtual timeout does not expire before a reply arrives") {
    const HostServer server(SOCK_STREAM, reply_after_delay);
    const std::string in_time =
        "end = time.time() + 30\nwhile not select.select([client], [], [], 0)[0]:\n"
        "    assert time.time() < end\n";
    for (const std::string& wait :
         {std::string("client.settimeout(30)\n"), in_time, in_time + "    time.sleep(.05)\n"})
        check_success(verify_client(wait + "print(client.recv(9))", server, "virtual"), "b'late'\n");
}

TEST_CASE("a timeout expires without a reply, and virtual sleeps take no real time after the close") {
    const HostServer server(SOCK_STREAM, echo_at_eof);
    check_success(verify_client(R"(
print(select.select([client], [], [], .1)[0])
client.close()
time.sleep(1000))",
                                server, "virtual"),
                  "[]\n");
}

TEST_CASE("a virtual sleep with a full receive queue takes no real time, then or later") {
    const HostServer server(SOCK_STREAM, [](int fd, int /*earlier*/) {
        send_all(fd, std::string(4 << 20, 'x'));
        receive_until_eof(fd);
    });
    check_success(verify_client(R"(
time.sleep(1000)
print(len(client.recv(4 << 20, MSG_WAITALL)), select.select([client], [], [], .01)[0]))",
                                server, "virtual"),
                  "4194304 []\n");
}

TEST_CASE("a reply that differs is named as the cause") {
    for (const char* second : {"other", "longer than before", "few"}) {
        const HostServer server(SOCK_STREAM, [&](int fd, int request_index) {
            send_all(fd, request_index == 0 ? "first" : second);
        });
        const CommandResult result = verify_client("client.makefile().read()", server);
        INFO(result);
        CHECK(result.status == 1);
        CHECK(contains(result.err, ":: Failure: nondeterministic."));
        CHECK(contains(result.err, "the network"));
    }
}

TEST_CASE("the same reply in different chunks verifies") {
    const HostServer server(SOCK_STREAM, [](int fd, int request_index) {
        if (request_index == 0) return send_all(fd, "onetwo");
        send_all(fd, "one");
        std::this_thread::sleep_for(100ms);
        send_all(fd, "two");
    });
    check_success(verify_client("print(client.recv(9))", server), "b'onetwo'\n");
}

TEST_CASE("a refusal reaches blocking and non-blocking callers, which may try again") {
    const HostServer closed(SOCK_STREAM, nullptr);
    check_success(verify_with_host(R"(
from errno import errorcode
address, client = ('127.0.0.1', int(given)), socket()
print(errorcode[client.connect_ex(address)])
client.setblocking(False)
print(errorcode[client.connect_ex(address)])
select.select([], [client], [])
print(errorcode[client.getsockopt(SOL_SOCKET, SO_ERROR)]))",
                                   closed.get_port()),
                  "ECONNREFUSED\nEINPROGRESS\nECONNREFUSED\n");
}

TEST_CASE("writing to a closed connection fails") {
    const HostServer server(SOCK_STREAM, [](int /*fd*/, int /*earlier*/) {});
    check_success(verify_client(R"(
print(client.recv(1))
try:
    while client.send(b'x'): time.sleep(.01)
except ConnectionError: print('broken'))",
                                server),
                  "b''\nbroken\n");
}

TEST_CASE("what is written just before the exit is sent") {
    std::promise<std::string> received;
    const HostServer server(SOCK_STREAM,
                            [&](int fd, int /*earlier*/) { received.set_value(receive_until_eof(fd)); });
    check_success(run_reprise(make_python_command({"--network=host"}, R"(
import os
client = create_connection(('127.0.0.1', given))
client.send(b'last words')
os._exit(0))",
                                                  server.get_port())),
                  "");
    std::future<std::string> message = received.get_future();
    REQUIRE(message.wait_for(60s) == std::future_status::ready);
    CHECK(message.get() == "last words");
}

TEST_CASE("datagrams go out and come back") {
    const HostServer server(SOCK_DGRAM, [](int fd, int /*earlier*/) {
        std::array<char, 16> bytes{};
        sockaddr from{};
        socklen_t from_size = sizeof from;
        const ssize_t size = ::recvfrom(fd, bytes.data(), bytes.size(), 0, &from, &from_size);
        ::sendto(fd, bytes.data(), static_cast<size_t>(size), 0, &from, from_size);
    });
    check_success(verify_with_host(R"(
address, client = ('127.0.0.1', int(given)), socket(type=SOCK_DGRAM)
client.settimeout(30)
client.sendto(b'ping', address)
print(client.recvfrom(9) == (b'ping', address))
client.connect(address)
client.send(b'')
print(client.recv(9)))",
                                   server.get_port()),
                  "True\nb''\n");
}

TEST_CASE("a host's Unix socket is reached") {
    const ScratchDirectory directory;
    const std::string path = directory.path() + "/service";
    const HostServer server(path, reply_after_delay);
    check_success(
        verify_with_host("client = socket(AF_UNIX)\nclient.connect(given)\nprint(client.recv(9))", path),
        "b'late'\n");
}

TEST_CASE("the guest's listener takes precedence over the host's") {
    const HostServer server(SOCK_STREAM, reply_after_delay);
    check_success(verify_with_host(R"(
own = create_server(('', int(given)))
client = create_connection(('127.0.0.1', given))
own.accept()[0].send(b'own')
print(client.recv(9)))",
                                   server.get_port()),
                  "b'own'\n");
    CHECK(server.get_request_count() == 0);
}

}  // namespace reprise
