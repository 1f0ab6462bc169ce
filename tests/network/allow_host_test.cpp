// --allow-host: the guest reaches the destinations that it names, and no others.
#include <sys/socket.h>

#include "base/files.hpp"
#include "tests/network/host_server.hpp"
#include "tests/network/python_guest.hpp"

namespace reprise {
namespace {

void send_greeting(int fd, int /*request_index*/) { send_all(fd, "hello"); }

void send_request_index(int fd, int request_index) { send_all(fd, std::to_string(request_index)); }

void reply_with_request_index(int fd, int request_index) {
    sockaddr sender{};
    socklen_t size = sizeof sender;
    ::recvfrom(fd, nullptr, 0, 0, &sender, &size);
    ::sendto(fd, &request_index, sizeof request_index, 0, &sender, size);
}

std::string get_endpoint(const HostServer& server) { return "127.0.0.1:" + server.get_port(); }

}  // namespace

TEST_CASE("only the allowed destinations are reached") {
    const HostServer by_address(SOCK_STREAM, send_greeting);
    const HostServer by_name(SOCK_STREAM, send_greeting);
    const HostServer as_ipv6(SOCK_STREAM, send_greeting);
    const HostServer unlisted(SOCK_STREAM, send_greeting);
    const CommandResult result = run_reprise(make_python_command(
        {"--allow-host", get_endpoint(by_address), "--allow-host", "localhost:" + by_name.get_port(),
         "--allow-host", "[::ffff:127.0.0.1]:" + as_ipv6.get_port(), "--allow-host",
         "127.0.0.2:" + unlisted.get_port()},
        "for port in given.split(): print(create_connection(('127.0.0.1', port)).recv(9))",
        by_address.get_port() + ' ' + by_name.get_port() + ' ' + as_ipv6.get_port() + ' ' +
            unlisted.get_port()));
    INFO(result);
    CHECK(result.out == "b'hello'\nb'hello'\nb'hello'\n");
    CHECK(contains(result.err, "ConnectionRefusedError"));
    CHECK(contains(result.err, "--allow-host " + get_endpoint(unlisted)));
    CHECK(unlisted.get_request_count() == 0);
}

TEST_CASE("a Unix socket of the host stays unreachable") {
    const ScratchDirectory directory;
    const HostServer allowed(SOCK_STREAM, nullptr);
    const HostServer unlisted(directory.path() + "/service", send_greeting);
    check_success(run_reprise(make_python_command({"--allow-host", get_endpoint(allowed)},
                                                  "print(socket(AF_UNIX).connect_ex(given))",
                                                  directory.path() + "/service")),
                  std::to_string(ECONNREFUSED) + '\n');
    CHECK(unlisted.get_request_count() == 0);
}

TEST_CASE("an allowed host makes entropy fresh") {
    const HostServer allowed(SOCK_STREAM, nullptr);
    const Arguments command =
        make_python_command({"--allow-host", get_endpoint(allowed)}, "import os; print(os.urandom(16))", "");
    CHECK(run_reprise(command).out != run_reprise(command).out);
}

TEST_CASE("a divergence names the peer whose reply differed") {
    const HostServer constant(SOCK_STREAM, send_greeting);
    const HostServer stream(SOCK_STREAM, send_request_index);
    const HostServer datagram(SOCK_DGRAM, reply_with_request_index);
    const std::string prologue = "create_connection(('127.0.0.1', " + constant.get_port() +
                                 ")).recv(9)\naddress = ('127.0.0.1', int(given))\n";
    for (const auto& [server, script] :
         {std::pair(&stream, "create_connection(address).recv(9)"),
          std::pair(&datagram,
                    "client = socket(type=SOCK_DGRAM)\nclient.sendto(b'?', address)\nclient.recv(9)")}) {
        const ScratchDirectory directory;
        const std::string verdict_path = directory.path() + "/verdict.json";
        const CommandResult result =
            run_reprise(make_python_command({"--verify", "--verify-json", verdict_path, "--allow-host",
                                             get_endpoint(constant), "--allow-host", get_endpoint(*server)},
                                            prologue + script, server->get_port()));
        INFO(result);
        CHECK(result.status == 1);
        CHECK(contains(result.err, "a reply from " + get_endpoint(*server)));
        CHECK(contains(read_file(verdict_path), R"("peer": ")" + get_endpoint(*server) + '"'));
    }
}

TEST_CASE("an invalid destination is rejected by name") {
    for (const auto& [argument, expected] : std::initializer_list<std::pair<const char*, const char*>>{
             {"127.0.0.1", "is not ADDRESS:PORT"},
             {":80", "is not ADDRESS:PORT"},
             {"::1:80", "is not ADDRESS:PORT"},
             {"[::1]", "is not ADDRESS:PORT"},
             {"http://localhost:80", "is not ADDRESS:PORT"},
             {"127.0.0.1:0", "between 1 and 65535"},
             {"127.0.0.1:65536", "between 1 and 65535"},
             {"127.0.1:80", "is not an IPv4 address"},
             {"[::g]:80", "is not an IPv6 address"},
             {"0.0.0.0:80", "is a wildcard"},
             {"empty..label:80", "cannot resolve 'empty..label'"}}) {
        const CommandResult result = run_reprise({"run", "--allow-host", argument, "--", "true"});
        INFO(result);
        CHECK(result.status == 125);
        CHECK(contains(result.err, expected));
    }
    CHECK(contains(run_reprise({"run", "--allow-host=127.0.0.1:80", "--network=host", "--", "true"}).err,
                   "conflicts with --network host"));
}

}  // namespace reprise
