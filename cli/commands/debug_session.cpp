#include "cli/commands/debug_session.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/output/exit_status.hpp"
#include "cli/output/guest_output.hpp"
#include "replay/debug/gdb_server.hpp"
#include "replay/debug/replay_core.hpp"

namespace reprise {
namespace {

template <typename Address>
UniqueFd listen_at(int family, const Address& address, std::string_view description) {
    UniqueFd listener(::socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const int enabled = 1;
    ::setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &enabled, sizeof enabled);
    if (::bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
        ::listen(listener.get(), 1) != 0)
        fail_errno("cannot listen on {}", description);
    return listener;
}

UniqueFd accept_debugger(UniqueFd listener) {
    UniqueFd connection(
        static_cast<int>(TEMP_FAILURE_RETRY(::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC))));
    if (!connection) fail_errno("cannot accept the debugger's connection");
    return connection;
}

int serve_on_port(GdbServer& server, uint16_t port) {
    sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    UniqueFd listener = listen_at(AF_INET, address, fmt::format("127.0.0.1:{}", port));
    socklen_t size = sizeof address;
    ::getsockname(listener.get(), reinterpret_cast<sockaddr*>(&address), &size);
    print_message(fmt::format("waiting for a debugger: target remote 127.0.0.1:{}", ntohs(address.sin_port)));
    UniqueFd connection = accept_debugger(std::move(listener));
    const int enabled = 1;
    ::setsockopt(connection.get(), IPPROTO_TCP, TCP_NODELAY, &enabled, sizeof enabled);
    server.serve(std::move(connection));
    return 0;
}

pid_t spawn_gdb(const std::string& socket_path, const std::vector<std::string>& user_arguments) {
    // A loaded host can delay a reply by more than gdb's default of 2 seconds.
    std::vector<std::string> arguments{"gdb", "-q", "-l", "600", "-ex", "target remote " + socket_path};
    arguments.append_range(user_arguments);
    std::vector<char*> argv;
    argv.reserve(arguments.size() + 1);
    for (std::string& argument : arguments) argv.push_back(argument.data());
    argv.push_back(nullptr);
    pid_t gdb = 0;
    if (const int error = ::posix_spawnp(&gdb, argv[0], nullptr, nullptr, argv.data(), environ); error != 0)
        fail("cannot start gdb: {}; install it, or use --gdbserver", std::strerror(error));
    return gdb;
}

// The socket is in a private directory, so no other user can read the guest's memory through it.
int serve_own_gdb(GdbServer& server, const std::vector<std::string>& user_arguments) {
    const LockedDirectory directory("replays");
    const UniqueFd inherited_directory(::open(directory.get_path().c_str(), O_PATH | O_DIRECTORY));
    const std::string path = get_self_fd_path(inherited_directory.get()) + "/gdb";  // fits in sun_path
    sockaddr_un address{.sun_family = AF_UNIX};
    path.copy(address.sun_path, sizeof address.sun_path - 1);
    UniqueFd listener = listen_at(AF_UNIX, address, directory.get_path());

    // The terminal sends Ctrl-C to both, and gdb forwards it. Unlike SIG_IGN, a handler is not inherited.
    std::signal(SIGINT, [](int) {});
    const pid_t gdb = spawn_gdb(path, user_arguments);
    const UniqueFd gdb_exit(static_cast<int>(::syscall(SYS_pidfd_open, gdb, 0)));
    std::array<pollfd, 2> fds{{{listener.get(), POLLIN, 0}, {gdb_exit.get(), POLLIN, 0}}};
    TEMP_FAILURE_RETRY(::poll(fds.data(), fds.size(), -1));
    std::exception_ptr failure;
    try {
        if (fds[0].revents != 0) server.serve(accept_debugger(std::move(listener)));
    } catch (const Error&) {
        failure = std::current_exception();  // gdb keeps the terminal until the user quits it
    }
    int status = 0;
    TEMP_FAILURE_RETRY(::waitpid(gdb, &status, 0));
    if (failure) std::rethrow_exception(failure);
    return get_exit_status({.status = status});
}

}  // namespace

void add_debug_options(CommandLine& command_line, DebugFlags& flags) {
    command_line.add_flag("--gdb", flags.starts_gdb,
                          "Debug the replay in gdb, which gets the arguments after --");
    command_line.add_option(
        "--gdbserver", "PORT",
        [&flags](const std::string& text) {
            flags.server_port = static_cast<uint16_t>(parse_decimal(text, "--gdbserver", UINT16_MAX));
        },
        "Wait on 127.0.0.1:PORT for a debugger or an IDE; 0 picks a port");
    command_line.add_option(
        "--process", "PID|NAME", [&flags](const std::string& text) { flags.process = text; },
        "The process to debug or dump (default: the last that crashed, else the command)");
    command_line.add_option(
        "--goto", "EVENT", [&flags](const std::string& text) { flags.event = parse_decimal(text, "--goto"); },
        "Start debugging, write the core or extract files just after that event");
    command_line.add_path_option("--core", "FILE", flags.core_path,
                                 "Write a core file at the crash, or at --goto");
}

std::optional<DebugTarget> find_core_target(const Recording& recording, const DebugFlags& flags) {
    if (!flags.core_path) return std::nullopt;
    DebugTarget target = find_debug_target(recording, flags.process, flags.event);
    if (!target.is_killed_by_signal && !flags.event)
        fail(
            "--core: process {} was not killed by a signal; choose an event with --goto, or another "
            "--process",
            value(target.process));
    return target;
}

void dump_recorded_core(const Recording& recording, uint64_t max_unpacked_bytes, const DebugTarget& target,
                        const DebugFlags& flags) {
    const auto discard_output = [](Stream /*stream*/, std::string_view /*bytes*/) {};
    const uint64_t event =
        write_replay_core({recording.get_path(), max_unpacked_bytes, target, discard_output, print_message},
                          flags.event, *flags.core_path);
    print_message(fmt::format("wrote the core of process {} after event {} to {}: {}", value(target.process),
                              event, *flags.core_path, shell_join(target.command)));
}

int debug_recording(const std::string& file, uint64_t max_unpacked_bytes, const DebugFlags& flags) {
    if (flags.starts_gdb && flags.server_port) fail("--gdb and --gdbserver exclude each other");
    const DebugTarget target =
        find_debug_target(Recording(file, max_unpacked_bytes), flags.process, flags.event);
    print_message(fmt::format("debugging process {}: {}", value(target.process), shell_join(target.command)));
    GdbServer server({file, max_unpacked_bytes, target, print_to, print_message}, flags.event);
    return flags.server_port ? serve_on_port(server, *flags.server_port)
                             : serve_own_gdb(server, flags.gdb_arguments);
}

}  // namespace reprise
