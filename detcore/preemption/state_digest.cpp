#include "detcore/preemption/state_digest.hpp"

#define XXH_INLINE_ALL
#include <nmmintrin.h>
#include <xxhash.h>

#include <algorithm>
#include <cstring>

#include "tracer/stub/layout.h"

namespace reprise {
namespace {

// Clears the dead part of the last live page of a stack, if `chunk`, a copy of the pages from `address`, has
// it.
void clear_dead_stack(std::span<std::byte> chunk, GuestAddress address, GuestAddress stack_pointer) {
    const GuestAddress live_stack = stack_pointer - RED_ZONE_SIZE;
    const GuestAddress dead_stack{page_floor(value(live_stack))};
    if (dead_stack - address < chunk.size())
        std::ranges::fill(chunk.subspan(dead_stack - address, live_stack - dead_stack), std::byte{0});
}

}  // namespace

RegisterValues read_register_values(Tracee& tracee, const Registers& registers) {
    RegisterValues values{};
    for (size_t number = 0; number < registers_by_number.size(); number++)
        values[number] = registers.*registers_by_number[number];
    const user_fpregs_struct floats = tracee.get_float_registers();
    for (size_t number = 0; number < 16; number++)
        std::memcpy(&values[16 + number], &floats.xmm_space[4 * number], sizeof(uint64_t));
    return values;
}

X87Values read_x87_values(Tracee& tracee) {
    X87Values values{};
    const user_fpregs_struct floats = tracee.get_float_registers();
    for (size_t number = 0; number < values.size(); number++)
        std::memcpy(&values[number], &floats.st_space[4 * number], sizeof(uint64_t));
    return values;
}

[[gnu::target("sse4.2")]] uint32_t update_crc(uint32_t crc, uint64_t word) {
    return static_cast<uint32_t>(_mm_crc32_u64(crc, word));
}

uint32_t compute_code_crc(std::string_view code) {
    return std::ranges::fold_left(code, uint32_t{0}, [](uint32_t crc, char byte) {
        return update_crc(crc, static_cast<uint8_t>(byte));
    });
}

uint64_t compute_register_digest(Tracee& tracee, const Registers& registers) {
    const user_fpregs_struct floats = tracee.get_float_registers();
    uint64_t digest = XXH3_64bits(floats.xmm_space, sizeof floats.xmm_space);
    digest = XXH3_64bits_withSeed(floats.st_space, sizeof floats.st_space, digest);
    for (const auto member : registers_by_number)
        digest = XXH3_64bits_withSeed(&(registers.*member), sizeof(uint64_t), digest);
    return digest;
}

std::vector<PageRange> to_page_ranges(std::span<const uint64_t> addresses) {
    std::vector<PageRange> ranges;
    uint64_t end = 0;
    for (const uint64_t address : addresses) {
        if (ranges.empty() || address != end) ranges.push_back({(address - end) / page_size, 0});
        ranges.back().count++;
        end = address + page_size;
    }
    return ranges;
}

PageParts split_pages(std::span<const PageRange> pages) {
    constexpr uint64_t max_part_count = 32;
    constexpr uint64_t min_part_size = 16;
    uint64_t page_count = 0;
    for (const PageRange& range : pages) page_count += range.count;
    const uint64_t part_size = std::max(min_part_size, page_count / max_part_count + 1);

    PageParts parts;
    uint64_t remaining = 0;  // in the last part
    GuestAddress next = GuestAddress::null;
    for (auto [gap, count] : pages) {
        next = next + gap * page_size;
        while (count > 0 && parts.size() <= max_part_count) {
            if (remaining == 0) {
                parts.emplace_back();
                remaining = part_size;
            }
            const uint64_t taken = std::min(count, remaining);
            parts.back().push_back({next, next + taken * page_size});
            next = parts.back().back().end;
            count -= taken;
            remaining -= taken;
        }
    }
    return parts;
}

uint64_t compute_page_digest(GuestMemory& memory, std::span<const PageSpan> part, GuestAddress stack_pointer,
                             std::span<const uint64_t> other_stack_pointers) {
    std::array<std::byte, 16 * page_size> buffer;
    uint64_t digest = 0;
    for (auto [next, end] : part) {
        while (next < end) {
            const std::span chunk = std::span(buffer).first(std::min(buffer.size(), end - next));
            // A range that is not mapped yet cannot match, however long it is.
            if (memory.peek(next, chunk) != chunk.size()) return 0;
            clear_dead_stack(chunk, next, stack_pointer);
            for (const uint64_t other : other_stack_pointers)
                clear_dead_stack(chunk, next, GuestAddress{other});
            digest = XXH3_64bits_withSeed(chunk.data(), chunk.size(), digest);
            next = next + chunk.size();
        }
    }
    return digest;
}

}  // namespace reprise
