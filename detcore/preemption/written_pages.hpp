// Finds the pages that an address space has written, without privileges or soft-dirty bits.
//
// The baseline is a frozen fork of the process. A page that is written afterwards is copied, and
// /proc/PID/pagemap then shows it as mapped exclusively.
#pragma once

#include "detcore/task/task.hpp"

namespace reprise {

using AddressRanges = std::vector<std::pair<uint64_t, uint64_t>>;  // address and size

// These two are for a thread that is stopped in user code, and clobber its real registers.

// The fork has no descriptors, and has `private_mappings` even if they are marked MADV_DONTFORK. Null if the
// host refuses.
std::unique_ptr<FrozenFork> make_frozen_fork(Thread& thread, const AddressRanges& private_mappings,
                                             const AddressRanges& dropped_mappings);
void renew_baseline(Thread& thread);

// Sorted. They include all that the process has written since its last fork that is still alive.
std::vector<uint64_t> list_unshared_pages(const Thread& thread);

struct MemoryChanges {
    std::vector<uint64_t> pages;  // sorted; they include all that the thread has written since its last event
    std::vector<uint64_t> word_addresses;        // a sample of the words that differ from the baseline
    std::vector<uint64_t> other_stack_pointers;  // see ExecutionPoint
};

// For the same thread, stopped again.
MemoryChanges collect_memory_changes(Thread& thread);

}  // namespace reprise
