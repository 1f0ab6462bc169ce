// Identifies a moment in a thread's user code, between two of its events, by the thread's state.
//
// Two moments with equal registers and memory are equivalent, so the first match is right. A point holds
// addresses and digests, never the guest's data. See docs/timing.md.
#pragma once

#include <cstdint>
#include <vector>

namespace reprise {

struct PageRange {
    uint64_t gap;  // in pages, from the end of the previous range
    uint64_t count;
    bool operator==(const PageRange&) const = default;
};

struct ExecutionPoint {
    uint64_t address = 0;  // of the next instruction
    uint8_t code_size = 0;
    uint32_t code_crc = 0;  // generated code may not be there yet when the thread starts

    // What was changing just before the point. The guest itself checks these, each time it passes `address`.
    uint32_t register_mask = 0;  // bits 0 to 15: general registers by number; 16 to 31: xmm0 to xmm15
    bool checks_x87 = false;     // its registers follow those in register_crc
    uint32_t register_crc = 0;
    std::vector<uint64_t> word_addresses;
    uint32_t word_crc = 0;

    // The tracer confirms a candidate with these.
    uint64_t register_digest = 0;
    std::vector<PageRange> pages;        // include all that the thread has written since its last event
    std::vector<uint64_t> page_digests;  // of equal parts of `pages`, so that one part can reject a candidate
    // Of the other threads whose stacks end in `pages`. The digests omit the dead stack below each.
    std::vector<uint64_t> other_stack_pointers;

    bool operator==(const ExecutionPoint&) const = default;
};

}  // namespace reprise
