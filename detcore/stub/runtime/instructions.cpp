#include "detcore/stub/runtime/instructions.hpp"

#include <cpuid.h>

#include "detcore/stub/record/recorded_results.hpp"

namespace reprise::stub {
namespace {

// For other leaves ecx holds whatever the caller left there.
bool has_subleaves(uint32_t leaf) {
    constexpr std::array<uint32_t, 20> leaves = {0x04, 0x07, 0x0b, 0x0d,       0x0f,       0x10,      0x12,
                                                 0x14, 0x17, 0x18, 0x1b,       0x1d,       0x1e,      0x1f,
                                                 0x20, 0x23, 0x24, 0x8000001d, 0x80000020, 0x80000026};
    return std::ranges::find(leaves, leaf) != leaves.end();
}

// Masks the core's identity, and the features whose results are not reproducible.
CpuidResult query_cpuid_leaf(uint32_t leaf, uint32_t subleaf) {
    CpuidResult result{leaf, subleaf};
    auto& [eax, ebx, ecx, edx] = result.registers;
    __cpuid_count(leaf, subleaf, eax, ebx, ecx, edx);
    constexpr uint32_t hle = 1U << 4, rtm = 1U << 11, rdseed = 1U << 18, rdrand = 1U << 30;
    constexpr uint32_t waitpkg = 1U << 5, rdpid = 1U << 22, hybrid = 1U << 15, amx = 0xdU << 22;
    if (leaf == 1) {
        ebx &= 0x00ffffff;
        ecx &= ~rdrand;
    } else if (leaf == 7 && subleaf == 0) {
        ebx &= ~(hle | rtm | rdseed);
        ecx &= ~(waitpkg | rdpid);
        edx &= ~(hybrid | amx);
    } else if (leaf == 0x0b || leaf == 0x1f || leaf == 0x80000026) {
        edx = 0;
    } else if (leaf == 0x1a) {
        eax = 0;
    } else if (leaf == 0x8000001e) {
        result.registers = {0, ebx & 0xff00, ecx & 0x700, 0};
    }
    return result;
}

// Under a hypervisor each real cpuid is an exit, and the loader makes dozens in every exec.
CpuidResult get_cpuid_result(uint32_t leaf, uint32_t subleaf) {
    for (const CpuidResult& cached : get_shared_state().cpuid_results)
        if (cached.leaf == leaf && cached.subleaf == subleaf) return cached;
    const CpuidResult result = record_or_replay_value(query_cpuid, query_cpuid_leaf(leaf, subleaf));
    get_shared_state().cpuid_results.push_back(result);
    return result;
}

}  // namespace

void emulate_cpuid() {
    const auto leaf = static_cast<uint32_t>(get_frame().rax);
    const auto [eax, ebx, ecx, edx] =
        get_cpuid_result(leaf, has_subleaves(leaf) ? static_cast<uint32_t>(get_frame().rcx) : 0).registers;
    get_frame().rax = eax;
    get_frame().rbx = ebx;
    get_frame().rcx = ecx;
    get_frame().args[2] = edx;
}

void emulate_timestamp(bool with_cpu_number) {
    constexpr uint64_t ticks_per_nanosecond = 2;
    const uint64_t ticks =
        static_cast<uint64_t>(uptime_at_start + value(get_shared_state().now)) * ticks_per_nanosecond;
    get_frame().rax = static_cast<uint32_t>(ticks);
    get_frame().args[2] = ticks >> 32;
    if (with_cpu_number) get_frame().rcx = 0;
    get_current_event().idle = true;
    emit_event(call_timestamp, {}, static_cast<long>(ticks));
}

}  // namespace reprise::stub
