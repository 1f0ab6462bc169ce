// The syscalls whose results depend on the host, and the output buffers of each.
#include "detcore/stub/record/recorded_results.hpp"

#include <asm/ioctls.h>
#include <linux/capability.h>
#include <linux/openat2.h>

#include "detcore/stub/record/recorded_content.hpp"
#include "detcore/stub/record/recorded_files.hpp"

namespace reprise::stub {
namespace {

// The host's rules decide which credentials a sender may claim.
long record_or_replay_sendmsg(const HostSyscall& call) {
    if (const std::optional<long> recorded_error = is_replaying() ? replay_result(call) : std::nullopt)
        return *recorded_error;
    const long result = call.execute();
    if (result == -EPERM && !is_replaying()) record_result(call, result);
    return result;
}

// The older requests do not carry the size of what they return.
size_t get_ioctl_output_size(unsigned request) {
    constexpr size_t kernel_termios_size = 36;
    switch (request) {
        case TCGETS: return kernel_termios_size;
        case TIOCGWINSZ: return 4 * sizeof(uint16_t);
        case TIOCGPGRP:
        case TIOCGSID:
        case TIOCGETD:
        case TIOCMGET:
        case TIOCOUTQ:
        case FIONREAD: return sizeof(int);
        default: return (_IOC_DIR(request) & _IOC_READ) != 0 ? _IOC_SIZE(request) : 0;
    }
}

long record_or_replay_ioctl(const HostSyscall& call) {
    if (!uses_recorded_results(get_fd_table().find(call.get_fd(0)))) return call.execute();
    return record_or_replay(call,
                            {call.get_buffer(2, get_ioctl_output_size(static_cast<unsigned>(call.args[1])))});
}

long record_or_replay_fcntl(const HostSyscall& call) {
    switch (static_cast<int>(call.args[1])) {
        case F_GETLK:
        case F_OFD_GETLK: return record_or_replay(call, {call.get_buffer(2, sizeof(struct flock))});
        case F_SETLK:
        case F_OFD_SETLK:
        case F_NOTIFY:
        case F_GETFL:
        case F_GETPIPE_SZ:
        case F_GET_SEALS: return record_or_replay(call);
        default: return call.execute();
    }
}

// A replay applies a new limit as far as its own hard limit allows. RLIMIT_CPU is skipped: CPU time is not
// reproducible.
long record_or_replay_prlimit(const HostSyscall& call) {
    const long result = record_or_replay(call, {call.get_buffer(3, sizeof(rlimit))});
    const auto* new_limit = reinterpret_cast<const rlimit*>(call.args[2]);
    if (!is_replaying() || result != 0 || new_limit == nullptr || call.args[1] == RLIMIT_CPU) return result;
    rlimit current_limit{};
    unrecorded_syscall(SYS_prlimit64, 0, call.args[1], nullptr, &current_limit);
    current_limit.rlim_cur = std::min(new_limit->rlim_cur, current_limit.rlim_max);
    unrecorded_syscall(SYS_prlimit64, 0, call.args[1], &current_limit, nullptr);
    return 0;
}

// The stub loads the image itself, so the kernel can execute any program that is sure to exist.
long record_or_replay_exec(const HostSyscall& call, size_t argv_index) {
    const SyscallArgs args{to_word("/proc/self/exe"), call.args[argv_index], call.args[argv_index + 1]};
    return execute_recording_errors(call, {SYS_execve, args});
}

long record_or_replay_open(const HostSyscall& call, uint64_t flags) {
    if ((flags & O_TRUNC) != 0)
        record_before_truncate(call.get_fd(0), reinterpret_cast<const char*>(call.args[1]));
    return record_or_replay(call);
}

long record_or_replay_truncate(const HostSyscall& call) {
    const auto* name = reinterpret_cast<const char*>(call.args[0]);
    record_before_truncate(Fd::cwd, name);
    const long result = record_or_replay(call);
    if (result == 0) truncate_recorded_file(name, static_cast<off_t>(call.args[1]));
    return result;
}

// A replay changes no names on disk, so its inotify events must come from the recording.
long record_or_replay_add_watch(const HostSyscall& call) {
    if (FileDescription* file = get_fd_table().find(call.get_fd(0))) use_recorded_results(*file);
    return record_or_replay(call);
}

long record_or_replay_select(const HostSyscall& call) {
    if (!get_shared_state().recorded_results.records_polls) return call.execute();
    const size_t size = (call.args[0] + 63) / 64 * sizeof(uint64_t);
    return record_or_replay(call,
                            {call.get_buffer(1, size), call.get_buffer(2, size), call.get_buffer(3, size)});
}

size_t get_capability_size(uint64_t header) {
    const bool is_old = *reinterpret_cast<const uint32_t*>(header) == _LINUX_CAPABILITY_VERSION_1;
    return (is_old ? 1 : 2) * sizeof(__user_cap_data_struct);
}

long record_or_replay_none(const HostSyscall& /*call*/) {
    abort_unsupported("internal error: the stub made a system call that has no record policy");
}

long record_or_replay_live(const HostSyscall& call) { return call.execute(); }
long record_or_replay_error(const HostSyscall& call) { return execute_recording_errors(call, call); }
long record_or_replay_result(const HostSyscall& call) { return record_or_replay(call); }

template <typename Output>
long record_or_replay_output(const HostSyscall& call) {
    return record_or_replay(call, {call.get_buffer(1, sizeof(Output))});
}

template <size_t buffer_index>
long record_or_replay_bytes(const HostSyscall& call) {
    return record_or_replay(call, {call.get_buffer(buffer_index, call.args[buffer_index + 1])}, 1);
}

long record_or_replay_read(const HostSyscall& call) { return record_or_replay_read(call, -1); }
long record_or_replay_pread(const HostSyscall& call) {
    return record_or_replay_read(call, static_cast<off_t>(call.args[3]));
}

long record_or_replay_preadv(const HostSyscall& call) {
    return record_or_replay_read(call, {reinterpret_cast<const iovec*>(call.args[1]), call.args[2]},
                                 static_cast<off_t>(call.args[3]));
}

long record_or_replay_write(const HostSyscall& call) {
    return uses_recorded_results(get_fd_table().find(call.get_fd(0))) ? record_or_replay(call)
                                                                      : record_or_replay_error(call);
}

long record_or_replay_sendfile(const HostSyscall& call) {
    return record_or_replay_transfer(call, {.from = 1, .offset = 2, .to = 0, .size = 3});
}

long record_or_replay_splice(const HostSyscall& call) {
    return record_or_replay_transfer(call, {.from = 0, .offset = 1, .to = 2, .size = 4});
}

long record_or_replay_execve(const HostSyscall& call) { return record_or_replay_exec(call, 1); }
long record_or_replay_execveat(const HostSyscall& call) { return record_or_replay_exec(call, 2); }
long record_or_replay_openat(const HostSyscall& call) { return record_or_replay_open(call, call.args[2]); }

long record_or_replay_openat2(const HostSyscall& call) {
    return record_or_replay_open(call, reinterpret_cast<const open_how*>(call.args[2])->flags);
}

long record_or_replay_poll(const HostSyscall& call) {
    if (!get_shared_state().recorded_results.records_polls || call.args[2] != 0) return call.execute();
    return record_or_replay(call, {call.get_buffer(0, call.args[1] * sizeof(pollfd))});
}

long record_or_replay_epoll_wait(const HostSyscall& call) {
    if (!get_shared_state().recorded_results.records_polls) return call.execute();
    return record_or_replay(call, {call.get_buffer(1, call.args[2] * sizeof(epoll_event))},
                            sizeof(epoll_event));
}

long record_or_replay_epoll_ctl(const HostSyscall& call) {
    return get_shared_state().recorded_results.records_polls ? record_or_replay(call) : call.execute();
}

long record_or_replay_statx(const HostSyscall& call) {
    return record_or_replay(call,
                            {call.get_buffer(4, offsetof(FileStatus, stx_dev_minor) + sizeof(uint32_t))});
}

long record_or_replay_getxattrat(const HostSyscall& call) {
    const auto& args = *reinterpret_cast<const XattrArgs*>(call.args[4]);
    return record_or_replay(call, {iovec{args.value, args.size}}, 1);
}

long record_or_replay_groups(const HostSyscall& call) {
    return record_or_replay(call, {call.get_buffer(1, call.args[0] * sizeof(gid_t))}, sizeof(gid_t));
}

long record_or_replay_ids(const HostSyscall& call) {
    return record_or_replay(call, {call.get_buffer(0, sizeof(uid_t)), call.get_buffer(1, sizeof(uid_t)),
                                   call.get_buffer(2, sizeof(uid_t))});
}

long record_or_replay_capabilities(const HostSyscall& call) {
    const size_t size = get_capability_size(call.args[0]);
    return record_or_replay(call,
                            {call.get_buffer(0, sizeof(__user_cap_header_struct)), call.get_buffer(1, size)});
}

}  // namespace

long record_or_replay_syscall(long number, const SyscallArgs& args) {
    const HostSyscall call{number, args};
#define SYSCALL(route, name, parameters, record, ...) \
    case SYS_##name: return record_or_replay_##record(call);
    // The kernel ignores the upper half of the number.
    switch (static_cast<uint32_t>(number)) {
#include "detcore/abi/syscalls.def"
        default: return record_or_replay_none(call);
    }
}

}  // namespace reprise::stub
