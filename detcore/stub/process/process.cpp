// Syscalls that query the process and its machine.
#include <asm/prctl.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "detcore/abi/resource_usage.hpp"
#include "detcore/abi/stub_rlimits.hpp"
#include "detcore/stub/runtime/runtime.hpp"

namespace reprise::stub {
namespace {

bool is_caller(GuestId id) { return id == GuestId::none || id == get_current_thread().id; }

// The header names a thread, and the kernel writes its version back.
long forward_capability_syscall(int32_t* header, void* sets) {
    std::array<int32_t, 2> host{header[0], 0};
    if (!is_caller(GuestId{header[1]}) && GuestId{header[1]} != get_shared_state().get_current_process().id)
        return -EPERM;
    const long result = host_syscall(static_cast<long>(get_frame().rax), host.data(), sets);
    header[0] = host[0];
    return result;
}

}  // namespace

long sys_getpid() { return value(get_shared_state().get_current_process().id); }
long sys_gettid() { return value(get_current_thread().id); }
long sys_getppid() { return value(get_shared_state().get_current_process().parent); }

// Fast path: a shell calls wait4 once more after each command.
long sys_wait4(GuestId id, int* /*status*/, unsigned options, rusage* /*usage*/) {
    const bool is_wait_for_any =
        value(id) == -1 && (options & ~unsigned{WNOHANG | WUNTRACED | WCONTINUED}) == 0;
    if (!is_wait_for_any || get_shared_state().get_current_process().has_children) delegate_to_tracer();
    return -ECHILD;
}

long sys_sched_yield() {
    get_shared_state().time_slice.budget = 0;
    get_current_event().idle = true;
    return 0;
}

long sys_getcpu(unsigned* cpu, unsigned* node) {
    if (cpu != nullptr) *cpu = get_current_thread().affinity.current_cpu;
    if (node != nullptr) *node = 0;
    return 0;
}

long sys_sched_getaffinity(GuestId id, size_t size, uint64_t* to) {
    const size_t mask_size = get_cpu_mask_size(get_shared_state().get_cpu_count());
    if (size < mask_size || size % sizeof *to != 0) return -EINVAL;
    if (!is_caller(id)) delegate_to_tracer();
    const CpuSet allowed = get_current_thread().affinity.get_allowed_cpus(get_shared_state().get_cpu_count());
    std::memcpy(to, &allowed, mask_size);
    add_to_digest(&allowed, mask_size);
    return static_cast<long>(mask_size);
}

long sys_uname(utsname* to) {
    utsname name{"Linux", "localhost", "", "#1 SMP", "x86_64", "(none)"};
    std::ranges::copy(get_settings().kernel_release.view(), name.release);
    return copy_to_guest(to, name);
}

long sys_sysinfo(struct sysinfo* to) {
    struct sysinfo machine;
    std::memset(&machine, 0, sizeof machine);
    if (get_settings().is_real_timing) {
        reprise::raw_syscall(SYS_sysinfo, {to_word(&machine)});
        measure_fields(get_shared_state(), machine.loads[0], machine.loads[1], machine.loads[2],
                       machine.totalram, machine.freeram, machine.sharedram, machine.bufferram,
                       machine.totalswap, machine.freeswap);
    } else {
        machine.totalram = memory_size;
        machine.freeram = memory_size / 2;
    }
    machine.uptime = value(get_shared_state().now + uptime_at_start) / second;
    machine.procs = 1;
    machine.mem_unit = 1;
    return copy_to_guest(to, machine);
}

long sys_personality(unsigned /*persona*/) { return 0; }
long sys_capget(int32_t* header, void* sets) { return forward_capability_syscall(header, sets); }
long sys_capset(int32_t* header, void* sets) { return forward_capability_syscall(header, sets); }

long sys_arch_prctl(int request, uint64_t /*argument*/) {
    return request >= ARCH_SET_GS && request <= ARCH_GET_GS ? forward_syscall() : -EINVAL;
}

// Callers pass as many arguments as their option needs, and few need more than one.
long sys_prctl(int option, uint64_t argument, uint64_t /*third*/, uint64_t /*fourth*/, uint64_t /*fifth*/) {
    get_current_event().unused_args = 3;
    switch (option) {
        case PR_SET_PDEATHSIG:
        case PR_GET_PDEATHSIG:
        case PR_SET_CHILD_SUBREAPER:
        case PR_GET_CHILD_SUBREAPER:
        case PR_GET_DUMPABLE:
        case PR_SET_DUMPABLE: delegate_to_tracer();
        // ptrace and process_vm_readv are emulated, so Yama does not apply to them.
        case PR_SET_PTRACER: return 0;
        case PR_GET_SECCOMP:
            return get_current_thread().seccomp_filter != 0 ? SECCOMP_MODE_FILTER : SECCOMP_MODE_DISABLED;
        case PR_GET_TID_ADDRESS:
            return copy_to_guest(reinterpret_cast<uint64_t*>(argument), get_current_thread().tid_to_clear);
        case PR_GET_TSC: return copy_to_guest(reinterpret_cast<int*>(argument), PR_TSC_ENABLE);
        case PR_SET_TSC: return argument == PR_TSC_ENABLE ? 0 : -EINVAL;
        case PR_SET_SECCOMP:
            if (is_corrected(Correction::routes)) delegate_to_tracer();
            return -EINVAL;
        case PR_SET_SYSCALL_USER_DISPATCH: return -EINVAL;
        default: return forward_syscall();
    }
}

long sys_prlimit64(GuestId id, int resource, const rlimit* new_limit, rlimit* old_limit) {
    if (!is_caller(id) && id != get_shared_state().get_current_process().id) delegate_to_tracer();
    if (new_limit != nullptr && new_limit->rlim_cur > new_limit->rlim_max) return -EINVAL;
    const rlimit allowance = get_stub_allowance(get_settings(), resource);
    const rlimit host = new_limit != nullptr ? to_host_limit(*new_limit, allowance) : rlimit{};
    rlimit previous{};
    const bool is_emulated = is_emulated_limit(get_settings(), resource);
    check_result(host_syscall(SYS_prlimit64, 0, resource,
                              new_limit != nullptr && !is_emulated ? &host : nullptr, &previous));
    if (is_emulated && !exchange_task_limit(get_shared_state().get_current_process(),
                                            new_limit != nullptr ? std::optional(*new_limit) : std::nullopt,
                                            previous, [] { return host_syscall(SYS_geteuid); }))
        return -EPERM;
    return old_limit != nullptr ? copy_to_guest(old_limit, to_guest_limit(previous, allowance)) : 0;
}

long sys_getrlimit(int resource, rlimit* to) {
    return to != nullptr ? sys_prlimit64(GuestId::none, resource, nullptr, to) : -EFAULT;
}
long sys_setrlimit(int resource, const rlimit* new_limit) {
    return new_limit != nullptr ? sys_prlimit64(GuestId::none, resource, new_limit, nullptr) : -EFAULT;
}

}  // namespace reprise::stub
