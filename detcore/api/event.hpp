// A run is a sequence of events: one per completed syscall that the filter does not pass to the kernel.
#pragma once

#include <sys/syscall.h>

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "detcore/abi/types.hpp"

namespace reprise {

// The views live until the observer returns.
struct Event {
    uint64_t index = 0;  // in the run, from 1
    GuestId thread = GuestId::none;
    uint64_t number = 0;  // in its thread, from 1
    VirtualTime time = VirtualTime::start;
    uint16_t call = 0;
    std::array<uint64_t, 6> args{};  // those that the call does not take are zero
    int64_t result = 0;
    uint64_t digest = 0;  // of the data transferred, the path arguments and the mapped bytes

    // Of the thread, call, arguments, result and digest: two runs match as long as these do.
    uint64_t fingerprint = 0;

    // The remaining fields are not compared.
    Source source = Source::guest;
    PathUse use = PathUse::none;
    std::string_view path;   // of the path or descriptor argument, as the guest wrote it but absolute
    std::string_view path2;  // the new name of a rename or link
    std::string_view peer;   // of an external socket, as format_socket_name() gives it
    std::optional<FileMetadata> file;  // the file that an open, exec or stat resolved to
    bool no_follow = false;            // `file` is the last path component itself, even if that is a symlink
    bool saw_host_mtime = false;       // the guest was given file->mtime, which the digest leaves out
    bool rebound = false;              // it rebound path2, and path too unless it is a link's old name
    bool kernel_object = false;        // it reached /proc, /sys, /dev, a FIFO, a socket or a device
};

inline bool is_exec(const Event& event) { return event.call == SYS_execve || event.call == SYS_execveat; }

std::string_view get_syscall_name(uint16_t call);
std::string get_signal_name(int signal);

// One line such as `openat(AT_FDCWD, "/etc/hosts", O_RDONLY) = 3`. Paths are in it as they are, unescaped.
std::string describe_event(const Event& event);

// The same without the result, for a call that has none yet.
std::string format_syscall(const Event& event);

}  // namespace reprise
