#include "detcore/chaos/operation_signature.hpp"

#include <algorithm>

#include "detcore/abi/hash.hpp"
#include "tracer/code/known_files.hpp"
#include "tracer/code/runtime_code.hpp"

namespace reprise {
namespace {

bool is_system_file(std::string_view path) {
    constexpr std::array directories{"/usr/bin/", "/usr/include/", "/usr/lib", "/usr/share/",
                                     "/lib",      "/etc/",         "/proc/",   "/sys/"};
    return std::ranges::any_of(directories,
                               [&](const char* directory) { return path.starts_with(directory); });
}

// The file that the syscall's path or descriptor argument refers to.
std::string get_syscall_target(Thread& thread, const ArgKinds& kinds) {
    const SyscallArgs args = thread.get_syscall_args();
    std::string target;
    if (const auto* path = std::ranges::find(kinds, ArgKind::path); path != kinds.end()) {
        try {
            target = thread.process.memory.read_string(
                GuestAddress{args[static_cast<size_t>(path - kinds.begin())]}, sizeof(PathString));
        } catch (const BadAddress&) {
        }
    }
    if (!target.empty() || kinds[0] != ArgKind::fd) return target;
    const FileDescription* file = thread.get_fd_table().find(Fd{static_cast<int>(args[0])});
    if (file != nullptr) target = get_path(thread.shared, *file);
    return target + std::to_string(static_cast<int>(args[0]));
}

// Nothing outside mapped files.
std::optional<uint64_t> hash_code_location(const MappedCode& code, GuestAddress address) {
    const MappedCode::Mapping* mapping = code.find_mapping(address);
    if (mapping == nullptr) return std::nullopt;
    return hash_words(mapping->size, mapping->offset + (address - mapping->start));
}

}  // namespace

bool is_low_interest_syscall(uint64_t call) {
    constexpr auto calls = std::to_array<uint64_t>({SYS_mmap,
                                                    SYS_munmap,
                                                    SYS_mprotect,
                                                    SYS_mremap,
                                                    SYS_rt_sigaction,
                                                    SYS_rt_sigprocmask,
                                                    SYS_sigaltstack,
                                                    SYS_set_robust_list,
                                                    SYS_set_tid_address,
                                                    SYS_rseq,
                                                    SYS_arch_prctl,
                                                    SYS_prlimit64,
                                                    SYS_sched_getaffinity,
                                                    SYS_getpid,
                                                    SYS_gettid,
                                                    SYS_getppid,
                                                    SYS_getuid,
                                                    SYS_geteuid,
                                                    SYS_getgid,
                                                    SYS_getegid,
                                                    SYS_getcwd,
                                                    SYS_getrandom,
                                                    SYS_uname,
                                                    SYS_sysinfo,
                                                    SYS_ioctl,
                                                    SYS_lseek,
                                                    SYS_dup,
                                                    SYS_dup2,
                                                    SYS_readlink,
                                                    SYS_clock_gettime,
                                                    SYS_gettimeofday,
                                                    SYS_time});
    return std::ranges::find(calls, call) != calls.end();
}

std::optional<OperationSignature> get_syscall_signature(Thread& thread) {
    const uint64_t call = thread.registers.orig_rax;
    if (call >= syscall_limit) return OperationSignature{syscall_limit, false};
    const std::string target = get_syscall_target(thread, syscall_arg_kinds[call]);
    if (is_system_file(target)) return std::nullopt;
    const bool failed = static_cast<long>(thread.registers.rax) < 0;
    const uint64_t operation = call == SYS_futex ? thread.registers.rsi & (FUTEX_CMD_MASK & UINT8_MAX) : 0;
    return OperationSignature{hash_text(hash_words(call, failed, operation), target),
                              is_low_interest_syscall(call)};
}

// Any stack word that points into the program's code is treated as a return address.
OperationSignature get_lock_signature(Thread& thread) {
    constexpr int max_callers = 4;
    constexpr size_t words_per_frame = 6;
    const MappedCode& code = thread.process.address_space->code;
    std::array<GuestAddress, 32> words{GuestAddress{thread.registers.rip}};
    thread.process.memory.read_some(GuestAddress{thread.registers.rsp},
                                    std::as_writable_bytes(std::span(words).subspan(1)));
    OperationSignature signature{hash_code_location(code, words[0]).value_or(0), true};
    int callers = 0;
    for (size_t i = 0; i < words.size() && callers < max_callers; i++) {
        const std::optional<uint64_t> location = hash_code_location(code, words[i]);
        if (!location || is_runtime_code(code, words[i])) continue;
        if (callers++ == 0) signature = {hash_words(signature.key, *location), i > words_per_frame};
        signature.context = hash_words(signature.context, *location);
    }
    return signature;
}

OperationSignature get_step_signature(const Thread& thread, const Access& access) {
    return {hash_code_location(thread.process.address_space->code, access.instruction)
                .value_or(value(access.instruction) % page_size),
            access.is_in_runtime || !access.may_be_shared};
}

uint64_t get_code_size(const Thread& thread) {
    uint64_t size = 0;
    for (const MappedCode::Mapping& mapping : thread.process.address_space->code.mappings())
        size += mapping.size;
    return size;
}

}  // namespace reprise
