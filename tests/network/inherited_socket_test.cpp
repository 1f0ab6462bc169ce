// Sockets among the caller's descriptors. Each caller is a Python script that starts Reprise.
#include <doctest/doctest.h>

#include <string>

#include "tests/network/python_guest.hpp"
#include "tests/record/record_fixture.hpp"
#include "tests/support/fixtures.hpp"

namespace reprise {
namespace {

// In `caller_script`, start(guest_script, sock, fd) runs a Python guest that has `sock` as descriptor `fd`
// and as the variable `sock`, and closes the caller's copy.
CommandResult run_caller(const Arguments& prefix, const std::string& caller_script) {
    const std::string prelude = R"(
import os, subprocess, sys
from socket import *
def start(script, sock, fd=7, **arguments):
    script = f'import os, select, time\nfrom socket import *\nsock = socket(fileno={fd})\n' + script
    with sock:
        return subprocess.Popen(sys.argv[1:] + [sys.executable, '-BISuc', script], close_fds=False,
                                preexec_fn=lambda: os.dup2(sock.fileno(), fd), **arguments)
def connect_tcp():
    with create_server(('127.0.0.1', 0)) as listener:
        return create_connection(listener.getsockname()), listener.accept()[0]
def read_all(sock): return sock.makefile('rb').read()
)";
    return run_native(Arguments{"/usr/bin/python3", "-BISuc", prelude + caller_script} + prefix);
}

// The caller must print `caller_output` after the guest's, natively and in each mode.
void check_caller(const std::string& caller_script, const std::string& guest_output,
                  const std::string& caller_output) {
    const RecordFixture fixture;
    const Arguments run{get_reprise_path(), "run", "--timeout", "60"};
    for (const Arguments& prefix : {Arguments{}, run + Arguments{"--"}, run + Arguments{"--verify", "--"},
                                    Arguments{get_reprise_path()} + fixture.make_record_arguments({})})
        check_success(run_caller(prefix, caller_script), guest_output + caller_output);
    fixture.check_replay({.out = guest_output});
}

}  // namespace

TEST_CASE("an inherited Unix or TCP socket carries requests and replies, also as stdin") {
    for (const std::string setup :
         {"fd, (near, far) = 7, socketpair()", "fd, (near, far) = 0, connect_tcp()"})
        check_caller(setup + R"(
guest = start(f"""
print(sock.family == {int(far.family)}, sock.getpeername() == {near.getsockname()!r})
poller = select.epoll()
poller.register(sock, select.EPOLLIN)
while poller.poll() and (request := sock.recv(99)): sock.send(request.upper())
sock.send(b'end')
""", far, fd)
replies = [near.send(word) and near.recv(99) for word in (b'one', b'two')]
near.shutdown(SHUT_WR)
replies.append(read_all(near))
print(guest.wait(), replies))",
                     "True True\n", "0 [b'ONE', b'TWO', b'end']\n");
}

TEST_CASE("an inherited socket carries more than its buffers hold, and its peer sees the guest close it") {
    check_caller(R"(
near, far = socketpair()
guest = start("""
sock.sendall(sock.recv(3_000_000, MSG_WAITALL))
sock.close()
print(os.read(0, 99))
""", far, stdin=subprocess.PIPE)
payload = bytes(range(250)) * 12_000
near.sendall(payload)
is_echoed = read_all(near) == payload
guest.communicate(b'after EOF')
print(guest.returncode, is_echoed))",
                 "b'after EOF'\n", "0 True\n");
}

TEST_CASE("a write to an inherited socket whose peer has closed fails, and earlier input remains") {
    check_caller(R"(
near, far = socketpair()
near.send(b'last words')
near.close()
print(start("""
try:
    while True: sock.send(b'x')
except BrokenPipeError: print(sock.recv(99))
""", far).wait()))",
                 "b'last words'\n", "0\n");
}

TEST_CASE("the caller keeps the unread bytes of an inherited socket") {
    check_caller(R"(
near, far = socketpair()
near.send(b'guest,caller')
status = start('print(sock.recv(6))', far.dup()).wait()
print(status, far.recv(99)))",
                 "b'guest,'\n", "0 b'caller'\n");
}

TEST_CASE("a failed run names the descriptors that it did not inherit") {
    const CommandResult result = run_caller({get_reprise_path(), "run", fixed_epoch_flag}, R"(
for fd, sock in (7, create_server(('127.0.0.1', 0))), (8, socket(type=SOCK_DGRAM)), (9, socket()):
    os.dup2(sock.fileno(), fd)
os.dup2(os.eventfd(0), 10)
for command in 'true', 'false': subprocess.run(sys.argv[1:] + [command], close_fds=False))");
    CHECK(result.err ==
          "reprise: hint: the command did not inherit these descriptors: 7 (a listening socket), 8 (a "
          "datagram or "
          "seqpacket socket), 9 (a socket without a Unix or TCP connection), 10 (anon_inode:[eventfd])\n" +
              timing_hint_line);
}

}  // namespace reprise
