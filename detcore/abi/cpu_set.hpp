// Sets of the guest's CPUs, in the layout of the kernel's cpumask.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace reprise {

constexpr uint32_t max_cpu_count = 1024;

struct CpuSet {
    std::array<uint64_t, max_cpu_count / 64> words;

    // The CPUs from `begin` up to, but not including, `end`.
    static constexpr CpuSet from_range(uint32_t begin, uint32_t end) {
        CpuSet set{};
        for (uint32_t cpu = begin; cpu < std::min(end, max_cpu_count); cpu++)
            set.words[cpu / 64] |= uint64_t{1} << cpu % 64;
        return set;
    }

    constexpr bool contains(uint32_t cpu) const {
        return cpu < max_cpu_count && (words[cpu / 64] >> cpu % 64 & 1) != 0;
    }

    constexpr void remove(const CpuSet& other) {
        for (size_t index = 0; index < words.size(); index++) words[index] &= ~other.words[index];
    }

    // Returns max_cpu_count if the set is empty.
    constexpr uint32_t find_first() const {
        for (uint32_t index = 0; index < words.size(); index++)
            if (words[index] != 0) return 64 * index + static_cast<uint32_t>(std::countr_zero(words[index]));
        return max_cpu_count;
    }
};

// The bytes of a cpumask that the kernel uses on a machine with `cpu_count` CPUs.
constexpr size_t get_cpu_mask_size(uint32_t cpu_count) {
    return std::min<size_t>((size_t{cpu_count} + 63) / 64 * sizeof(uint64_t), sizeof(CpuSet));
}

// A thread's affinity. All zeroes allows every CPU.
struct CpuAffinity {
    CpuSet excluded_cpus;
    uint32_t current_cpu;  // the first that is allowed

    constexpr CpuSet get_allowed_cpus(uint32_t cpu_count) const {
        CpuSet allowed = CpuSet::from_range(0, cpu_count);
        allowed.remove(excluded_cpus);
        return allowed;
    }

    // Returns false, and changes nothing, if `requested` has no CPU below `cpu_count`.
    constexpr bool restrict_to(const CpuSet& requested, uint32_t cpu_count) {
        if (requested.find_first() >= cpu_count) return false;
        excluded_cpus = CpuSet::from_range(0, cpu_count);
        excluded_cpus.remove(requested);
        current_cpu = requested.find_first();
        return true;
    }
};

}  // namespace reprise
