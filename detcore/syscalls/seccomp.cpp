// Installs and enforces the guest's own seccomp filters.
#include <linux/audit.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "detcore/abi/segment_state.hpp"
#include "detcore/dispatch/handler_helpers.hpp"
#include "detcore/syscalls/handlers.hpp"

namespace reprise::syscalls {
namespace {

// Strict mode kills with SIGKILL, where a filter kills with SIGSYS.
constexpr uint32_t strict_mode_verdict = SECCOMP_RET_KILL_PROCESS | SECCOMP_RET_DATA;

constexpr auto strict_mode_program = std::to_array<sock_filter>({
    {BPF_LD | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)},
    {BPF_JMP | BPF_JEQ, 4, 0, SYS_read},
    {BPF_JMP | BPF_JEQ, 3, 0, SYS_write},
    {BPF_JMP | BPF_JEQ, 2, 0, SYS_exit},
    {BPF_JMP | BPF_JEQ, 1, 0, SYS_rt_sigreturn},
    {BPF_RET, 0, 0, strict_mode_verdict},
    {BPF_RET, 0, 0, SECCOMP_RET_ALLOW},
});

GuestFilterTable& get_guest_filters(Thread& thread) { return get_segment_state(thread.shared).guest_filters; }

long install_guest_filter(Thread& thread, std::span<const sock_filter> program) {
    GuestFilterTable& table = get_guest_filters(thread);
    Slot& current = thread.state.seccomp_filter;
    for (Slot slot = 1; slot <= table.filters.get_last_used_slot(); slot++) {
        if (table.filters[slot].previous != current ||
            !std::ranges::equal(std::as_bytes(table.get_program(slot)), std::as_bytes(program)))
            continue;
        current = slot;
        return 0;
    }
    const uint32_t first = table.instructions.size();
    for (const sock_filter& instruction : program) table.instructions.push_back(instruction);
    const Slot slot = table.instructions.full() ? 0 : table.filters.allocate();
    if (slot == 0)
        throw RunEnded{ExitReason::refused,
                       "the guest exceeded Reprise's limit on distinct seccomp filters (4,095, with 262,143 "
                       "instructions in total)"};
    table.filters[slot] = {std::exchange(current, slot), first, static_cast<uint32_t>(program.size())};
    return 0;
}

// A thread whose filters are not a prefix of those of `thread`, or null.
const Thread* find_unsynchronizable_thread(Thread& thread) {
    GuestFilterTable& table = get_guest_filters(thread);
    for (const auto& other : thread.process.threads) {
        Slot slot = thread.state.seccomp_filter;
        while (slot > other->state.seccomp_filter && table.filters[slot].previous < slot)
            slot = table.filters[slot].previous;
        if (slot != other->state.seccomp_filter) return other.get();
    }
    return nullptr;
}

long set_filter_mode(Thread& thread, unsigned flags, GuestAddress address) {
    constexpr unsigned supported_flags = SECCOMP_FILTER_FLAG_TSYNC | SECCOMP_FILTER_FLAG_LOG |
                                         SECCOMP_FILTER_FLAG_SPEC_ALLOW | SECCOMP_FILTER_FLAG_TSYNC_ESRCH;
    if ((flags & ~supported_flags) != 0) return -EINVAL;
    const auto header = thread.process.memory.read<sock_fprog>(address);
    if (header.filter == nullptr || header.len > BPF_MAXINSNS) return -EINVAL;
    std::vector<sock_filter> program(header.len);
    thread.process.memory.read(GuestAddress{reinterpret_cast<uint64_t>(header.filter)},
                               std::as_writable_bytes(std::span(program)));
    if (!is_valid_filter(program)) return -EINVAL;
    add_to_digest(thread.shared, program.data(), std::span(program).size_bytes());

    if ((flags & SECCOMP_FILTER_FLAG_TSYNC) == 0) return install_guest_filter(thread, program);
    if (const Thread* other = find_unsynchronizable_thread(thread))
        return (flags & SECCOMP_FILTER_FLAG_TSYNC_ESRCH) != 0 ? -ESRCH : value(other->id);
    install_guest_filter(thread, program);
    for (const auto& other : thread.process.threads)
        other->state.seccomp_filter = thread.state.seccomp_filter;
    return 0;
}

class SeccompHandlers {
public:
    explicit SeccompHandlers(Diagnostics& diagnostics) : diagnostics_(diagnostics) {}

    SyscallResult sys_seccomp(Thread& thread, unsigned operation, unsigned flags,
                              RemotePtr<const void> argument) {
        if (operation == SECCOMP_SET_MODE_FILTER) {
            // libseccomp probes for each flag with a null program.
            if ((flags & SECCOMP_FILTER_FLAG_NEW_LISTENER) != 0 && argument)
                diagnostics_.hint(
                    "the guest asked for seccomp user notifications, which Reprise does not support");
            return set_filter_mode(thread, flags, argument.address);
        }
        if (flags != 0) return -EINVAL;
        if (operation == SECCOMP_SET_MODE_STRICT && !argument)
            return set_seccomp_mode(thread, SECCOMP_MODE_STRICT, {});
        if (operation != SECCOMP_GET_ACTION_AVAIL) return -EINVAL;
        constexpr auto actions = std::to_array<uint32_t>(
            {SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_KILL_THREAD, SECCOMP_RET_TRAP, SECCOMP_RET_ERRNO,
             SECCOMP_RET_TRACE, SECCOMP_RET_LOG, SECCOMP_RET_ALLOW});
        return std::ranges::contains(actions, thread.process.memory.read<uint32_t>(argument.address))
                   ? 0
                   : -EOPNOTSUPP;
    }

private:
    Diagnostics& diagnostics_;
};

}  // namespace

long set_seccomp_mode(Thread& thread, uint64_t mode, GuestAddress program) {
    if (mode == SECCOMP_MODE_FILTER) return set_filter_mode(thread, 0, program);
    if (mode != SECCOMP_MODE_STRICT || thread.state.seccomp_filter != 0) return -EINVAL;
    return install_guest_filter(thread, strict_mode_program);
}

std::optional<long> apply_guest_filter(Signals& signals, Thread& thread) {
    const Registers& registers = thread.registers;
    const uint32_t verdict = get_guest_filters(thread).evaluate(
        thread.state.seccomp_filter, registers.orig_rax, registers.rip, thread.get_syscall_args());
    if (is_allowing_verdict(verdict)) return std::nullopt;

    // No handler has said which arguments the call uses.
    get_event_details(thread.shared).unused_args = std::tuple_size_v<SyscallArgs>;
    constexpr int max_errno = 4095;
    constexpr int seccomp_code = 1;  // SYS_SECCOMP
    const auto data = static_cast<int>(verdict & SECCOMP_RET_DATA);
    siginfo_t info = make_siginfo(verdict == strict_mode_verdict ? SIGKILL : SIGSYS, seccomp_code);
    info.si_errno = data;
    info.si_call_addr = reinterpret_cast<void*>(registers.rip);
    info.si_syscall = static_cast<int>(registers.orig_rax);
    info.si_arch = AUDIT_ARCH_X86_64;
    switch (verdict & SECCOMP_RET_ACTION_FULL) {
        case SECCOMP_RET_ERRNO: return -std::min(data, max_errno);
        case SECCOMP_RET_TRACE:
        case SECCOMP_RET_USER_NOTIF: return -ENOSYS;
        case SECCOMP_RET_TRAP: break;
        default: get_signal_action(thread.process.state, SIGSYS).handler = default_handler;
    }
    signals.force(thread, info);
    // A handler finds the registers as they were at the call.
    return info.si_syscall;
}

void add_seccomp_handlers(HandlerTable& table, Diagnostics& diagnostics) {
    table.add<SeccompHandlers>(diagnostics);
}

}  // namespace reprise::syscalls
