#include "tracer/seccomp_filter.hpp"

#include <linux/audit.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstddef>

namespace reprise {
namespace {

constexpr sock_filter make_load(size_t offset) { return {BPF_LD | BPF_W | BPF_ABS, 0, 0, uint32_t(offset)}; }
constexpr sock_filter make_return(uint32_t action) { return {BPF_RET | BPF_K, 0, 0, action}; }

// A conditional jump over `skip_if_true` or `skip_if_false` instructions.
constexpr sock_filter make_branch(uint16_t test, uint64_t operand, size_t skip_if_true,
                                  size_t skip_if_false) {
    return {uint16_t(BPF_JMP | test | BPF_K), uint8_t(skip_if_true), uint8_t(skip_if_false),
            uint32_t(operand)};
}

sock_filter make_return(SeccompFilter::Action action) {
    constexpr std::array<uint32_t, 4> codes{SECCOMP_RET_ALLOW, SECCOMP_RET_TRACE, SECCOMP_RET_ERRNO,
                                            SECCOMP_RET_TRAP};
    return make_return(codes.at(static_cast<size_t>(action.kind)) | action.error);
}

}  // namespace

SeccompFilter::SeccompFilter(std::span<const Action> actions, std::span<const ArgumentRule> rules,
                             const StubSegment& stub) {
    constexpr size_t rip = offsetof(seccomp_data, instruction_pointer);
    constexpr size_t second_argument = offsetof(seccomp_data, args[1]);
    constexpr size_t high_half = 4;
    program_ = {
        make_load(offsetof(seccomp_data, arch)),
        make_branch(BPF_JEQ, AUDIT_ARCH_X86_64, 1, 0),
        make_return(SECCOMP_RET_TRACE | compat_syscall),

        make_load(rip + high_half),
        make_branch(BPF_JEQ, STUB_BASE >> 32, 0, 4),
        make_load(rip),
        make_branch(BPF_JGT, value(stub.get_entry_address(&StubExports::code_begin)), 0, 2),
        make_branch(BPF_JGT, value(stub.get_entry_address(&StubExports::code_end)), 1, 0),
        make_return(SECCOMP_RET_ALLOW),

        make_load(offsetof(seccomp_data, nr)),
        make_branch(BPF_JEQ, SYS_shmat, 0, 6),
        make_load(second_argument),
        make_branch(BPF_JEQ, STUB_BASE & UINT32_MAX, 0, 3),
        make_load(second_argument + high_half),
        make_branch(BPF_JEQ, STUB_BASE >> 32, 0, 1),
        make_return(SECCOMP_RET_ALLOW),
        make_return(SECCOMP_RET_TRACE),
    };
    for (const ArgumentRule& rule : rules)
        program_.insert(program_.end(),
                        {make_branch(BPF_JEQ, rule.number, 0, 4),
                         make_load(offsetof(seccomp_data, args) + rule.arg_index * sizeof(uint64_t) +
                                   (rule.tests_high_half ? high_half : 0)),
                         make_branch(rule.test, rule.operand, 0, 1), make_return(rule.action),
                         make_load(offsetof(seccomp_data, nr))});
    // One comparison for each run of equal actions.
    for (size_t number = 0; number + 1 < actions.size(); number++)
        if (actions[number] != actions[number + 1])
            program_.insert(program_.end(),
                            {make_branch(BPF_JGT, number, 1, 0), make_return(actions[number])});
    program_.push_back(make_return(actions.back()));
}

bool SeccompFilter::install() const {
    const sock_fprog program{static_cast<uint16_t>(program_.size()),
                             const_cast<sock_filter*>(program_.data())};
    // Without SPEC_ALLOW, kernels before 5.16 slow every filtered thread with speculation barriers.
    return ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           ::prctl(PR_SET_TSC, PR_TSC_SIGSEGV, 0, 0, 0) == 0 &&
           ::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &program) == 0;
}

}  // namespace reprise
