#include "detcore/process/futexes.hpp"

#include "base/files.hpp"
#include "detcore/abi/futex_queue.hpp"
#include "detcore/abi/hash.hpp"
#include "tracer/mappings.hpp"

namespace reprise {
namespace {

void abandon_lock(Thread& owner, GuestAddress lock) {
    GuestMemory& memory = owner.process.memory;
    const auto word = memory.read<uint32_t>(lock);
    if ((word & FUTEX_TID_MASK) != static_cast<uint32_t>(owner.id)) return;
    owner.process.abandoned_locks.emplace_back(lock, word);
    memory.store(lock, (word & FUTEX_WAITERS) | FUTEX_OWNER_DIED);
    if ((word & FUTEX_WAITERS) != 0) wake_futex(owner.shared, get_futex_key(owner.process, lock), 1);
}

// Linux gives up quietly on a list or a word that it cannot reach.
void abandon_robust_locks(Thread& owner) try {
    if (owner.state.robust_list == 0) return;
    struct Head {
        GuestAddress first;
        uint64_t lock_offset;
        GuestAddress pending;
    };
    // The lowest bit of a link marks a PI lock.
    const auto node_at = [](GuestAddress link) { return GuestAddress{value(link) & ~uint64_t{1}}; };
    const GuestAddress start{owner.state.robust_list};
    const auto head = owner.process.memory.read<Head>(start);
    GuestAddress node = node_at(head.first);
    for (int left = ROBUST_LIST_LIMIT; node != start && left > 0; left--) {
        abandon_lock(owner, node + head.lock_offset);
        node = node_at(owner.process.memory.read<GuestAddress>(node));
    }
    if (head.pending != GuestAddress::null) abandon_lock(owner, node_at(head.pending) + head.lock_offset);
} catch (const BadAddress&) {
}

}  // namespace

FutexKey get_futex_key(Process& process, GuestAddress address) {
    const FutexKey private_key{process.address_space->id, value(address)};
    if (process.state.shared_access == SharedAccess::none) return private_key;
    const std::string maps = try_read_file(process.get_proc_path("maps")).value_or("");
    const std::optional<MapsLine> mapping = find_shared_mapping(maps, value(address));
    if (!mapping) return private_key;
    return {hash_words(mapping->device, mapping->inode), mapping->to_file_offset(value(address))};
}

void abandon_locks_for_exec(Process& process) {
    process.abandoned_locks.clear();
    if (process.state.shared_access != SharedAccess::write) return;
    for (const auto& thread : process.threads) abandon_robust_locks(*thread);
}

void restore_abandoned_locks(Process& process) {
    for (const auto& [lock, word] : std::exchange(process.abandoned_locks, {}))
        process.memory.overwrite(lock, std::as_bytes(std::span(&word, 1)));
}

void release_futexes(Thread& thread) {
    thread.process.abandoned_locks.clear();
    abandon_robust_locks(thread);
    try {
        const GuestAddress word{thread.state.tid_to_clear};
        if (word == GuestAddress::null) return;
        thread.process.memory.store(word, uint32_t{0});
        // Computing the key may read /proc/PID/maps.
        if (!thread.shared.futex_waiters.empty())
            wake_futex(thread.shared, get_futex_key(thread.process, word), 1);
    } catch (const BadAddress&) {
    }
}

}  // namespace reprise
