#include "tracer/lock_traps.hpp"

#include <algorithm>

#include "tracer/code/lock_sites.hpp"

namespace reprise {
namespace {

// Removes and returns the leading `sites` that are close enough to patch with one write.
std::span<const LockSite> take_cluster(std::span<const LockSite>& sites) {
    size_t count = 1;
    while (count < sites.size() && sites[count].offset - sites[count - 1].offset < page_size) count++;
    return std::exchange(sites, sites.subspan(count)).first(count);
}

}  // namespace

LockTraps::LockTraps(GuestMemory& memory, const MappedCode& code) : memory_(memory) {
    for (const MappedCode::Mapping& mapping : code.mappings()) {
        for (std::span remaining = find_lock_sites(mapping); !remaining.empty();) {
            const std::span cluster = take_cluster(remaining);
            const uint64_t first = cluster.front().offset;
            const GuestAddress start = mapping.start + (first - mapping.offset);
            std::string original(cluster.back().offset - first + sizeof(LockSite::first_bytes), '\0');
            if (memory.read_some(start, std::as_writable_bytes(std::span(original))) != original.size())
                continue;

            // The file may have been unmapped since, so every site must still hold its original bytes.
            const auto is_mapped = [&](const LockSite& site) {
                const size_t at = site.offset - first;
                return std::array{original[at], original[at + 1]} == site.first_bytes &&
                       code.find_mapping(start + at) == &mapping;
            };
            if (!std::ranges::all_of(cluster, is_mapped)) continue;
            std::string trapped = original;
            for (const LockSite& site : cluster)
                traps_.push_back(
                    {start + (site.offset - first), std::exchange(trapped[site.offset - first], int3)});
            memory.overwrite(start, std::as_bytes(std::span(trapped)));
            originals_.emplace_back(start, std::move(original));
        }
    }
    std::ranges::sort(traps_, {}, &Trap::site);
}

LockTraps::~LockTraps() {
    for (const auto& [start, bytes] : originals_) memory_.overwrite(start, std::as_bytes(std::span(bytes)));
}

const LockTraps::Trap* LockTraps::find(GuestAddress site) const {
    const auto trap = std::ranges::lower_bound(traps_, site, {}, &Trap::site);
    return trap != traps_.end() && trap->site == site ? &*trap : nullptr;
}

bool LockTraps::contains(GuestAddress site) const { return find(site) != nullptr; }

void LockTraps::disable(GuestAddress site) {
    memory_.overwrite(site, std::as_bytes(std::span(&find(site)->replaced, 1)));
}
void LockTraps::enable(GuestAddress site) { memory_.overwrite(site, std::as_bytes(std::span(&int3, 1))); }

}  // namespace reprise
