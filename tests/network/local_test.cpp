// --network=local: the guest has its own ports and names, and reaches nothing else.
#include <sys/socket.h>

#include <algorithm>
#include <list>

#include "base/files.hpp"
#include "tests/network/host_server.hpp"
#include "tests/network/python_guest.hpp"
#include "tests/record/record_fixture.hpp"

namespace reprise {
namespace {

void close_connection(int /*fd*/, int /*earlier*/) {}

}  // namespace

TEST_CASE("a host's listener is out of reach, and a failed run says how to reach it") {
    const HostServer server(SOCK_STREAM, close_connection);
    const CommandResult result =
        run_reprise(make_python_command({}, "create_connection(('127.0.0.1', given))", server.get_port()));
    INFO(result);
    CHECK(result.status == 1);
    CHECK(contains(result.err, "ConnectionRefusedError"));
    const std::string hints = result.err.substr(result.err.find("reprise: hint:"));
    CHECK(contains(hints, "127.0.0.1:" + server.get_port()));
    CHECK(contains(hints, "--network=host"));
    CHECK(server.get_request_count() == 0);
}

TEST_CASE("a host's Unix socket is out of reach too") {
    const ScratchDirectory directory;
    const std::string path = directory.path() + "/service";
    const HostServer server(path, close_connection);
    const CommandResult result = run_reprise(make_python_command({}, "socket(AF_UNIX).connect(given)", path));
    INFO(result);
    CHECK(contains(result.err, "ConnectionRefusedError"));
    CHECK(contains(result.err, "the socket " + path));
    CHECK(server.get_request_count() == 0);
}

TEST_CASE("a successful run gives no hint, and its datagram is dropped") {
    const HostServer server(SOCK_DGRAM, close_connection);
    const CommandResult result = run_reprise(make_python_command(
        {}, "print(socket(type=SOCK_DGRAM).sendto(b'x', ('127.0.0.1', int(given))))", server.get_port()));
    check_success(result, "1\n");
    CHECK(result.err.empty());
    CHECK(server.get_request_count() == 0);
}

TEST_CASE("connecting before the guest's server listens gives no hint") {
    const HostServer taken(SOCK_STREAM, nullptr);
    const CommandResult result = run_reprise(make_python_command({"--epoch", "2030-06-12T12:00:00Z"}, R"(
address = ('127.0.0.1', int(given))
print(socket().connect_ex(address))
create_server(address)
sys.exit(3))",
                                                                 taken.get_port()));
    CHECK(result.out == std::to_string(ECONNREFUSED) + "\n");
    CHECK(result.status == 3);
    CHECK_FALSE(result.err.contains("--network"));
}

TEST_CASE("eight runs at once hold the same port and name, beside the host") {
    const HostServer server(SOCK_STREAM, close_connection);
    const Arguments command = make_reprise_command(make_python_command({"--verify"}, R"(
servers = create_server(('127.0.0.1', int(given))), create_server('\0reprise-' + given, family=AF_UNIX)
open('listening', 'w')
word = sys.stdin.buffer.readline()
for server in servers:
    client = socket(server.family)
    client.connect(server.getsockname())
    client.send(word)
    print(server.accept()[0].recv(9).decode(), end=''))",
                                                                       server.get_port()));
    const std::array<ScratchDirectory, 8> directories;
    std::list<RunningCommand> runs;
    for (const ScratchDirectory& directory : directories)
        runs.emplace_back(command, CommandSetup{.cwd = directory.path()});
    // --verify buffers the output, so each run creates a file once it is listening.
    const auto is_listening = [](const ScratchDirectory& directory) {
        return try_read_file(directory.path() + "/listening").has_value();
    };
    for (int tries = 0; !std::ranges::all_of(directories, is_listening); tries++) {
        REQUIRE(tries < 6000);
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    for (int number = 0; RunningCommand& run : runs) {
        const std::string word = std::to_string(number++) + "\n";
        run.write(word);
        check_success(run.finish(), word + word);
    }
    CHECK(server.get_request_count() == 0);
}

TEST_CASE("ports, names and interfaces are the same on every host") {
    check_success(run_reprise(make_python_command({"--verify"}, R"(
server, unnamed = create_server(('', 0)), socket(AF_UNIX)
unnamed.bind('')
print(server.getsockname(), create_connection(('127.0.0.1', server.getsockname()[1])).getsockname())
print(unnamed.getsockname(), if_nameindex())
print([getaddrinfo(host, 1, family, flags=AI_ADDRCONFIG)[0][4][0]
       for host, family in (('127.0.0.1', AF_INET), ('::1', AF_INET6))]))",
                                                  ""),
                              {.lockdown = true}),
                  "('0.0.0.0', 61000) ('127.0.0.1', 61001)\n"
                  "b'\\x0000001' [(1, 'lo'), (2, 'eth0')]\n"
                  "['127.0.0.1', '::1']\n");
}

TEST_CASE(
    "TIME_WAIT lasts 60 s of the guest's clock, and does not occupy a client port that the guest never saw") {
    check_success(run_reprise(make_python_command({"--verify"}, R"(
def can_bind(port):
    try: return socket().bind(('127.0.0.1', port)) is None
    except OSError: return False
listener = socket()
listener.bind(('127.0.0.1', 8080))
listener.listen()
create_connection(('127.0.0.1', 8080)).close()
listener.accept()[0].close()
print(can_bind(61000))
client = create_connection(('127.0.0.1', 8080))
for end in listener.accept()[0], client, listener: end.close()
for seconds in 59, 1:
    time.sleep(seconds)
    print(can_bind(8080)))",
                                                  "")),
                  "True\nFalse\nTrue\n");
}

TEST_CASE("/proc/net and /sys/class/net show the guest's own sockets and interfaces") {
    const HostServer server(SOCK_STREAM, close_connection);
    check_success(run_reprise(make_python_command({"--verify"}, R"(
import os
servers = create_server(('127.0.0.1', 8080)), create_server(('', 8081))
for server, row in zip(servers, map(str.split, open('/proc/net/tcp').readlines()[1:]), strict=True):
    print(*row[1:4], int(row[9]) == os.fstat(server.fileno()).st_ino)
print(sorted((int(open(f'/sys/class/net/{name}/ifindex').read()), name)
             for name in os.listdir('/sys/class/net')) == if_nameindex()))",
                                                  "")),
                  "0100007F:1F90 00000000:0000 0A True\n00000000:1F91 00000000:0000 0A True\nTrue\n");
}

TEST_CASE("/proc/net is the same in a replay by another user") {
    const RecordFixture fixture;
    const CommandResult recorded = fixture.record({"/usr/bin/python3", "-BISc", R"(
import os, socket
server = socket.create_server(('127.0.0.1', 8080))
print(os.fstat(server.fileno()).st_ino, open('/proc/net/tcp').read()))"});
    CHECK(contains(recorded.out, "0100007F:1F90"));
    fixture.check_replay(recorded);
}

TEST_CASE("sending and receiving need no tracer") {
    const auto count_stops = [](const std::string& rounds) {
        const ScratchDirectory directory;
        const std::string path = directory.path() + "/summary.json";
        const CommandResult result = run_reprise(make_python_command({"--summary-json", path}, R"(
server = create_server(('127.0.0.1', 0))
near, far = create_connection(server.getsockname()), server.accept()[0]
for i in range(int(given)):
    near.send(b'x')
    far.recv(1))",
                                                                     rounds));
        check_success(result, "");
        const std::string summary = read_file(path);
        return std::stoi(summary.substr(summary.find(':', summary.find("tracer_stops")) + 1));
    };
    CHECK(count_stops("5000") - count_stops("1") < 100);
}

}  // namespace reprise
