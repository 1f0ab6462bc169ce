#include "detcore/engine/filter_policy.hpp"

#include <sys/mman.h>

#include <cerrno>
#include <vector>

#include "detcore/abi/memory_calls.hpp"
#include "detcore/abi/syscall_types.hpp"
#include "detcore/api/syscall_table.hpp"
#include "detcore/syscalls/handlers.hpp"

namespace reprise {
namespace {

using FilterAction = SeccompFilter::Action;

// Container profiles allow the ordinary calls that Linux 3.0 had. Any other may be refused, and must still
// reach the tracer, or a recording would replay only under the same profile.
bool may_container_refuse(uint16_t number, SyscallRoute route) {
    return route == SyscallRoute::unknown || route == SyscallRoute::denied ||
           number >= SYS_process_vm_readv || number == SYS_personality || number == SYS_ptrace ||
           number == SYS_socket || number == SYS_vmsplice || number == SYS_clock_adjtime ||
           number == SYS_adjtimex;
}

FilterAction choose_filter_action(uint16_t number, SyscallRoute route) {
    using enum FilterAction::Kind;
    // Argument rules select the calls of madvise and brk that go to the stub.
    if (route == SyscallRoute::pass || number == SYS_madvise || number == SYS_brk) return {allow};
    if (route == SyscallRoute::absent) return {return_errno, ENOSYS};
    return {may_container_refuse(number, route) ? trap : trace};
}

}  // namespace

SeccompFilter make_seccomp_filter(CorrectionSet corrections, const StubSegment& stub) {
    using enum FilterAction::Kind;
    std::vector<FilterAction> actions;
    actions.reserve(syscall_limit + 1);
    for (uint16_t number = 0; number < syscall_limit; number++)
        actions.push_back(choose_filter_action(number, get_syscall_route(number, corrections)));
    actions.push_back({trace});  // the stub stops for the tracer with such a number

    std::vector<SeccompFilter::ArgumentRule> rules{
        {SYS_clone, 0, BPF_JSET, syscalls::namespace_flags, {trap}}};
    // Advice that is no event must have the same result on every host.
    if (corrections.contains(Correction::portable_memory_advice))
        rules.insert(rules.end(), {{SYS_madvise, 2, BPF_JGT, MADV_POPULATE_WRITE, {return_errno, EINVAL}},
                                   {SYS_madvise, 2, BPF_JEQ, MADV_MERGEABLE, {return_errno, 0}},
                                   {SYS_madvise, 2, BPF_JEQ, MADV_UNMERGEABLE, {return_errno, 0}}});
    if (corrections.contains(Correction::routes)) {
        for (const uint32_t advice : recorded_advice)
            rules.push_back({SYS_madvise, 2, BPF_JEQ, advice, {trap}});
        rules.insert(rules.end(), {{SYS_brk, 0, BPF_JGT, max_unrecorded_break_high, {trap}, true},
                                   {SYS_brk, 0, BPF_JGT, max_unrecorded_break_low, {trap}}});
    }
    return {actions, rules, stub};
}

}  // namespace reprise
