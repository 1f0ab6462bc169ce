// The madvise and brk calls whose result depends on the host. They are events, and are recorded. The seccomp
// filter lets the others through, since allocators make them often.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstdint>

namespace reprise {

// These depend on the kernel's version, on transparent huge pages or on swap.
constexpr auto recorded_advice =
    std::to_array<uint32_t>({MADV_WILLNEED, MADV_HUGEPAGE, MADV_NOHUGEPAGE, MADV_COLD, MADV_PAGEOUT,
                             MADV_POPULATE_READ, MADV_POPULATE_WRITE});

constexpr bool is_recorded_advice(uint64_t advice) {
    return std::ranges::contains(recorded_advice, static_cast<uint32_t>(advice));
}

constexpr uint64_t heap_start = 0x5555'5555'5000;

// The host's overcommit policy may refuse a larger heap. The filter compares each half of the address.
constexpr uint64_t max_unrecorded_break = heap_start + (uint64_t{9} << 27);
constexpr auto max_unrecorded_break_high = static_cast<uint32_t>(max_unrecorded_break >> 32);
constexpr auto max_unrecorded_break_low = static_cast<uint32_t>(max_unrecorded_break);

constexpr bool is_recorded_break(uint64_t address) {
    return address >> 32 > max_unrecorded_break_high ||
           static_cast<uint32_t>(address) > max_unrecorded_break_low;
}

}  // namespace reprise
