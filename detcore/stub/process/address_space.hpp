// Allocates addresses deterministically, replacing ASLR. The map of reserved ranges is in the process's own
// memory, so a fork copies it and threads share it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include "detcore/abi/fixed_containers.hpp"
#include "detcore/abi/guarded_memory.hpp"
#include "detcore/abi/memory_calls.hpp"

namespace reprise::stub {

struct Range {
    uint64_t begin;
    uint64_t end;

    bool overlaps(Range other) const { return begin < other.end && other.begin < end; }
};

constexpr uint64_t stack_top = 0x7ffa'0000'0000;

// Programs and libraries go where a jump reaches the trampolines. All are ranges that the sanitizers accept.
constexpr Range near_area{STUB_BASE + STUB_AREA_SIZE, STUB_BASE + 0x7000'0000};
constexpr Range main_area{0x5680'0000'0000, 0x7ff0'0000'0000};
constexpr Range low_area{0x4000'0000, STUB_LOW_POOL};

// The file that backs a page, as reported by the tracer.
struct PageBacking {
    uint64_t page;
    uint64_t file;  // zero if the page is private
    uint64_t offset;
};

// A shared mapping through which the guest may write a file.
struct WritableFileMapping {
    Range range;
    Slot inode;
};

class AddressSpace {
public:
    static constexpr uint64_t address = GuardedMemory::address + sizeof(GuardedMemory);
    static AddressSpace& get_current() { return *reinterpret_cast<AddressSpace*>(address); }

    // The highest free address in `area` with `size` and `alignment`, or zero.
    uint64_t find_free_range(Range area, uint64_t size, uint64_t alignment) const;

    void reserve(Range range);
    void release(Range range);

    auto& get_writable_file_mappings() { return writable_file_mappings_; }

    // A cache of recently queried pages. An entry is invalidated when its mapping changes.
    FixedVector<PageBacking, 32> backings;

    bool has_writable_file_mappings;  // spares most processes the page of that list
    bool may_write_host_files;        // through some mapping

private:
    void invalidate_backings(Range range);
    void replace(size_t first, size_t last, std::initializer_list<Range> replacements);

    // From the top down, and never touching. The kernel's default bound on mappings is lower.
    size_t count_;
    std::array<Range, 65535> reserved_;
    FixedVector<WritableFileMapping, 128> writable_file_mappings_;
};

}  // namespace reprise::stub
