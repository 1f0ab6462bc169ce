// The seccomp filter that decides which system calls stop for the tracer.
#pragma once

#include <linux/filter.h>

#include <cstdint>
#include <span>
#include <vector>

#include "tracer/stub_segment.hpp"

namespace reprise {

class SeccompFilter {
public:
    // A container's filter may fail a call too. Of the two filters' actions, Linux takes the one that is
    // later in this list, and of two errors, ours.
    struct Action {
        enum class Kind : uint8_t { allow, trace, return_errno, trap };

        Kind kind;
        uint16_t error = 0;

        bool operator==(const Action&) const = default;
    };

    // Overrides the action of system call `number` if half of an argument passes `test`, which is
    // BPF_JEQ, BPF_JGT or BPF_JSET.
    struct ArgumentRule {
        uint16_t number;
        uint8_t arg_index;
        uint16_t test;
        uint32_t operand;
        Action action;
        bool tests_high_half = false;
    };

    // `actions` is indexed by system call number, and its last element applies to all higher numbers. Calls
    // that the stub makes, and the one that attaches it, are allowed.
    SeccompFilter(std::span<const Action> actions, std::span<const ArgumentRule> rules,
                  const StubSegment& stub);

    // What the filter tells the tracer about a call of the 32-bit interface.
    static constexpr unsigned long compat_syscall = 1;

    // Binds the calling thread and its descendants, and makes rdtsc trap. Async-signal-safe; sets errno.
    bool install() const;

private:
    std::vector<sock_filter> program_;
};

}  // namespace reprise
