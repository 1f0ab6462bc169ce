// Which files are mapped executable where, in one address space. Copy it at fork; start anew at exec.
#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "tracer/guest_address.hpp"

namespace reprise {

struct KnownFile;

class MappedCode {
public:
    struct Mapping {
        KnownFile* file;  // the Patcher's
        GuestAddress start;
        uint64_t size;
        uint64_t offset;
        size_t initial_site_count;          // how many of the file's sites were known when it was mapped
        bool patches_lazily = false;        // of those, it got detours only for the ones that had trapped
        size_t synced_trap_count = 0;       // how many of KnownFile::trapped it has caught up with
        std::vector<size_t> later_sites{};  // those that have been dealt with here since
    };

    // Oldest first.
    const std::vector<Mapping>& mappings() const { return mappings_; }
    std::vector<Mapping>& mappings() { return mappings_; }

    // munmap is not tracked, so the result may be stale.
    const Mapping* find_mapping(GuestAddress address) const {
        const auto found = std::find_if(
            mappings_.rbegin(), mappings_.rend(),
            [address](const Mapping& mapping) { return address - mapping.start < mapping.size; });
        return found != mappings_.rend() ? &*found : nullptr;
    }
    Mapping* find_mapping(GuestAddress address) {
        return const_cast<Mapping*>(std::as_const(*this).find_mapping(address));
    }

    void add(Mapping added) {
        std::erase_if(mappings_, [&](const Mapping& old) {
            return old.start >= added.start && old.start + old.size <= added.start + added.size;
        });
        mappings_.push_back(std::move(added));
    }

private:
    std::vector<Mapping> mappings_;
};

}  // namespace reprise
