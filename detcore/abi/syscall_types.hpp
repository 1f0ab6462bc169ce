// The parameter types used in the syscall table, and their argument kinds.
#pragma once

#include <fcntl.h>
#include <linux/futex.h>
#include <linux/openat2.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/times.h>
#include <sys/timex.h>
#include <sys/uio.h>
#include <sys/utsname.h>
#include <utime.h>

#include <array>
#include <csignal>
#include <type_traits>
#include <utility>

#include "detcore/abi/syscall_numbers.hpp"
#include "detcore/abi/types.hpp"

namespace reprise {

enum class Fd : int { cwd = AT_FDCWD, none = -1 };
constexpr int value(Fd fd) { return static_cast<int>(fd); }

enum OpenFlags : int {};
enum Mode : unsigned {};
enum Signal : int {};
using PathName = const char*;

// Bit n - 1 stands for signal n.
using SignalSet = uint64_t;
constexpr int signal_count = 64;
constexpr SignalSet to_signal_set(int signal) { return SignalSet{1} << ((signal - 1) & (signal_count - 1)); }

// The kernel's struct sigaction.
struct SignalAction {
    uint64_t handler;
    uint64_t flags;
    uint64_t restorer;
    SignalSet mask;
};

using SyscallArgs = std::array<uint64_t, 6>;

// Results that never reach the guest. Each becomes EINTR if a handler runs, and a restart otherwise.
constexpr long interrupted = -514;
constexpr long restartable = -512;       // restarts after an SA_RESTART handler too
constexpr long always_restarted = -513;  // and after any other

enum class ArgKind : uint8_t { none, integer, flags, fd, id, signal, mode, open_flags, wide, address, path };

template <typename T>
constexpr ArgKind get_arg_kind() {
    if (std::is_same_v<T, PathName>) return ArgKind::path;
    if (std::is_pointer_v<T>) return ArgKind::address;
    if (std::is_same_v<T, Fd>) return ArgKind::fd;
    if (std::is_same_v<T, GuestId>) return ArgKind::id;
    if (std::is_same_v<T, Signal>) return ArgKind::signal;
    if (std::is_same_v<T, Mode>) return ArgKind::mode;
    if (std::is_same_v<T, OpenFlags>) return ArgKind::open_flags;
    if (std::is_same_v<T, unsigned>) return ArgKind::flags;
    return alignof(T) == alignof(uint64_t) ? ArgKind::wide : ArgKind::integer;
}

using ArgKinds = std::array<ArgKind, 6>;

template <typename Signature>
constexpr ArgKinds signature_arg_kinds{};
template <typename... Args>
constexpr ArgKinds signature_arg_kinds<long(Args...)>{get_arg_kind<Args>()...};

constexpr uint16_t syscall_limit = 512;

constexpr std::array<ArgKinds, syscall_limit> syscall_arg_kinds = [] {
    std::array<ArgKinds, syscall_limit> kinds{};
#define SYSCALL(route, name, parameters, ...) kinds[SYS_##name] = signature_arg_kinds<long parameters>;

#include "detcore/abi/syscalls.def"
    return kinds;
}();

}  // namespace reprise
