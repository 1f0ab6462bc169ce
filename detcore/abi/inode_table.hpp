// Deterministic numbers and times for the host's inodes.
#pragma once

#include <sys/sysmacros.h>

#include "detcore/abi/clock.hpp"
#include "detcore/abi/hash.hpp"

namespace reprise {

using FileStatus = struct statx;
constexpr unsigned status_fields = STATX_BASIC_STATS | STATX_BTIME;

constexpr uint64_t make_device_number(uint64_t major, uint64_t minor) {
    return (major & 0xfff) << 8 | (major >> 12) << 44 | (minor & 0xff) | (minor >> 8) << 20;
}
constexpr uint64_t get_device(const FileStatus& host) {
    return make_device_number(host.stx_dev_major, host.stx_dev_minor);
}
constexpr int64_t to_nanoseconds(const statx_timestamp& time) {
    return static_cast<int64_t>(static_cast<uint64_t>(time.tv_sec) * second + time.tv_nsec);
}

// Inode numbers in /proc and /sys are unstable, so their files are numbered by path alone.
inline bool is_in_proc_or_sys(const Settings& settings, const FileStatus& host) {
    return get_device(host) == settings.proc_dev || get_device(host) == settings.sys_dev;
}

// Numbers devices in order of first access: the host's numbers differ between containers.
inline uint32_t get_device_minor(SharedState& shared, uint64_t host_device) {
    auto& devices = shared.inodes.devices;
    const uint64_t* known = std::ranges::find(devices, host_device);
    const auto minor = static_cast<uint32_t>(known - devices.begin()) + 1;
    if (known == devices.end()) devices.push_back(host_device);
    return minor;
}

// Below 2^52, so that a double holds it, and never one of the small numbers that mean "root" or "none".
constexpr uint64_t make_inode_number(uint64_t hash) { return hash >> 13 | uint64_t{1} << 51; }

inline Slot& get_bucket(InodeTable& table, uint64_t dev, uint64_t ino) {
    const uint64_t bucket_count = uint64_t{1024} << table.bucket_bits % 11;
    return table.buckets[hash_words(dev, ino) & (bucket_count - 1)];
}

// The table grows with its content, since each page of it costs each process a fault.
inline void grow_buckets(InodeTable& table) {
    std::fill_n(table.buckets.begin(), size_t{1024} << ++table.bucket_bits % 11, 0);
    for (Slot slot = 1; slot <= table.entries.get_last_used_slot(); slot++) {
        Inode& inode = table.entries[slot];
        inode.next = std::exchange(get_bucket(table, inode.dev, inode.ino), slot);
    }
}

inline Inode* find_known_inode(InodeTable& table, uint64_t dev, uint64_t ino) {
    // A chain runs from newer slots to older ones, so not even a damaged one can loop.
    for (Slot slot = get_bucket(table, dev, ino), newer = max_inodes; slot != 0 && slot < newer;) {
        Inode& candidate = table.entries[slot];
        if (candidate.dev == dev && candidate.ino == ino) return &candidate;
        newer = std::exchange(slot, candidate.next);
    }
    return nullptr;
}

// Of a file that has only been seen in a listing.
constexpr int64_t unknown_birth = INT64_MIN;

// Null if the table is full.
inline Inode* add_inode(InodeTable& table, uint64_t dev, uint64_t ino, int64_t birth) {
    if (table.entries.get_last_used_slot() >= 1024U << table.bucket_bits % 11) grow_buckets(table);
    const Slot slot = table.entries.allocate();
    if (slot == 0) return nullptr;
    Inode& inode = table.entries[slot];
    inode = {
        .next = std::exchange(get_bucket(table, dev, ino), slot), .dev = dev, .ino = ino, .birth = birth};
    return &inode;
}

inline void refresh_inode(Inode& inode, const FileStatus& host) {
    if (inode.host_ctime != to_nanoseconds(host.stx_ctime) || inode.size != host.stx_size) {
        inode.content_digest = inode.patch_free_generation = 0;
        inode.access_reported = false;
    }
    inode.size = host.stx_size;
    inode.host_mtime = to_nanoseconds(host.stx_mtime);
    inode.host_ctime = to_nanoseconds(host.stx_ctime);
}

// Adds the entry if needed, but assigns no guest inode number. Returns null if the table is full.
inline Inode* find_or_add_inode(InodeTable& table, const FileStatus& host) {
    const uint64_t dev = get_device(host);
    const int64_t birth = (host.stx_mask & STATX_BTIME) != 0 ? to_nanoseconds(host.stx_btime) : 0;
    Inode* inode = find_known_inode(table, dev, host.stx_ino);
    if (inode == nullptr) inode = add_inode(table, dev, host.stx_ino, birth);
    if (inode == nullptr) return nullptr;
    // An overlay gives a file and its ancestors new birth times when it copies them up. Like tmpfs and btrfs,
    // which reuse no inode numbers, it has an anonymous device.
    const bool may_be_copy =
        inode->has_changed || inode->opened_to_write || (table.expects_copy_up && host.stx_dev_major == 0);
    if (inode->birth != birth && inode->birth != unknown_birth && !may_be_copy)
        *inode = {.next = inode->next, .dev = dev, .ino = host.stx_ino};
    inode->birth = birth;
    refresh_inode(*inode, host);
    return inode;
}

// Derives the number from `path` at first access, so that accessing other files does not change it.
inline uint64_t assign_inode_number(SharedState& shared, Inode& inode, std::string_view path) {
    if (inode.number != 0) return inode.number;
    const bool is_anonymous = path.empty() || inode.dev == shared.settings.pipe_dev;
    return inode.number = make_inode_number(is_anonymous ? hash_words(shared.get_current_thread().id,
                                                                      shared.get_current_thread().event_count)
                                                         : hash_text(shared.inodes.generation, path));
}

// The timestamp of a change. A coarse one never precedes the run, so no output is older than its sources.
// Inlined into each of its callers, it would add pages to the stub.
[[gnu::noinline]] inline VirtualTime get_file_time(const SharedState& shared) {
    const int64_t granularity = shared.settings.file_time_granularity;
    if (granularity <= 0 || !shared.are_seeds_active()) return shared.now;
    const int64_t excess = value(shared.now + shared.settings.epoch) % granularity;
    return std::clamp(shared.now + -excess, VirtualTime::start, std::max(shared.now, VirtualTime::start));
}

inline void mark_changed(SharedState& shared, Inode& inode) {
    inode.has_changed = true;
    inode.changed = get_file_time(shared);
}

inline void mark_written(SharedState& shared, Inode& inode) {
    mark_changed(shared, inode);
    inode.guest_wrote = inode.has_mtime = true;
    inode.has_explicit_mtime = false;
    inode.mtime = to_timestamp(shared.settings, inode.changed);
}

inline void mark_created(SharedState& shared, Inode& inode) {
    inode = {.next = inode.next, .dev = inode.dev, .ino = inode.ino, .birth = inode.birth};
    inode.guest_created = true;
    inode.created = get_file_time(shared);
    mark_written(shared, inode);
    assign_inode_number(shared, inode, {});
}

inline FileMetadata make_file_metadata(const FileStatus& host, const Inode& inode) {
    return {.dev = get_device(host),
            .ino = host.stx_ino,
            .size = host.stx_size,
            .mtime_sec = host.stx_mtime.tv_sec,
            .mtime_nsec = host.stx_mtime.tv_nsec,
            .mode = host.stx_mode,
            .uid = host.stx_uid,
            .gid = host.stx_gid,
            .link_count = host.stx_nlink - inode.hidden_links,
            .created_by_guest = inode.guest_created,
            .written_by_guest = inode.guest_wrote};
}

}  // namespace reprise
