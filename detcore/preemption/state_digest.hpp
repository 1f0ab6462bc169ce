// The checksums and digests of an ExecutionPoint, which the capture and the search must compute alike.
#pragma once

#include <array>
#include <span>
#include <string_view>

#include "detcore/api/execution_point.hpp"
#include "tracer/guest_memory.hpp"
#include "tracer/tracee.hpp"

namespace reprise {

// Indexed like ExecutionPoint::register_mask. Of an xmm register, the low half.
using RegisterValues = std::array<uint64_t, 32>;

RegisterValues read_register_values(Tracee& tracee, const Registers& registers);

// The significands of st0 to st7.
using X87Values = std::array<uint64_t, 8>;

X87Values read_x87_values(Tracee& tracee);

// One step of the crc32 instruction.
uint32_t update_crc(uint32_t crc, uint64_t word);

uint32_t compute_code_crc(std::string_view code);

// Without the flags, some of which are undefined and differ between processors.
uint64_t compute_register_digest(Tracee& tracee, const Registers& registers);

// `addresses` are those of pages, sorted and unique.
std::vector<PageRange> to_page_ranges(std::span<const uint64_t> addresses);

struct PageSpan {
    GuestAddress begin;
    GuestAddress end;
};
using PageParts = std::vector<std::vector<PageSpan>>;  // indexed like ExecutionPoint::page_digests

PageParts split_pages(std::span<const PageRange> pages);

// Omits dead stack. An earlier preemption may have been found in another pass of its loop, and then that
// thread's dead stack differs from the recorded one.
uint64_t compute_page_digest(GuestMemory& memory, std::span<const PageSpan> part, GuestAddress stack_pointer,
                             std::span<const uint64_t> other_stack_pointers);

}  // namespace reprise
