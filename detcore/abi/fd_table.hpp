// The model of a descriptor table and its open file descriptions, kept in step with the kernel's.
#pragma once

#include "detcore/abi/event_commit.hpp"

namespace reprise {

constexpr unsigned chunk_size = std::tuple_size_v<DescriptorChunk>;
constexpr unsigned max_descriptors = chunk_size * std::tuple_size_v<decltype(DescriptorTable::chunks)>;

inline std::string_view get_path(SharedState& shared, const FileDescription& file) {
    return file.long_path != 0 ? shared.long_paths[file.long_path].view() : file.short_path.view();
}

// Whether `file` is in /proc or /sys, and so identified only by its path.
inline bool is_proc_or_sys_file(const FileDescription& file) {
    return file.kernel_object && file.inode == 0 && (file.long_path != 0 || !file.short_path.view().empty());
}

// Returns a description with one reference, or null if the pool is full.
inline FileDescription* allocate_description(SharedState& shared, FileKind kind, std::string_view path = {}) {
    const Slot slot = shared.descriptions.allocate();
    if (slot == 0) return nullptr;
    FileDescription& file = shared.descriptions[slot];
    std::memset(static_cast<void*>(&file), 0, offsetof(FileDescription, short_path) + sizeof(uint64_t));
    file.references = 1;
    file.kind = kind;
    file.serial = ++shared.last_serial;
    if (!file.short_path.assign(path) && (file.long_path = shared.long_paths.allocate()) != 0)
        shared.long_paths[file.long_path].assign(path);
    return &file;
}

constexpr Channels get_numbered_channel(uint64_t number) {
    return Channels{1} << number % channel::numbered_count;
}

// See socket_table.hpp.
void close_socket(SharedState& shared, const FileDescription& file);

inline void release_description(SharedState& shared, FileDescription& file) {
    // Any close drops the process's record locks on the file.
    shared.time_slice.activity |= file.channels & channel::any_guest;
    if (shared.inodes.entries[file.inode].guest_locked) shared.time_slice.activity |= channel::rendezvous;
    if (file.inode != 0) shared.time_slice.activity |= channel::files;
    if (--file.references != 0) return;

    const Slot slot = shared.descriptions.get_slot(file);
    if (file.kind == FileKind::stream && file.writable) shared.inodes.entries[file.inode].writers--;
    if (file.watched) shared.closed.push_back(slot);
    // The terminal's other end must see the close before the next syscall, and the tracer notifies it between
    // time slices.
    if (file.kind == FileKind::emulated && is_proc_or_sys_file(file)) shared.time_slice.budget = 0;
    if (file.long_path != 0) shared.long_paths.deallocate(file.long_path);
    if (file.kind == FileKind::socket) close_socket(shared, file);
    file.serial = 0;
    shared.descriptions.deallocate(slot);
}

class FdTable {
public:
    FdTable(SharedState& shared, Slot table) : shared_(shared), table_(shared.tables[table]) {}

    // Null if it is not open.
    DescriptorEntry* find_entry(Fd fd) const {
        const auto number = static_cast<unsigned>(fd);
        const Slot chunk = number < max_descriptors ? table_.chunks[number / chunk_size] : 0;
        DescriptorEntry& entry = shared_.chunks[chunk][number % chunk_size];
        return chunk != 0 && entry.description != 0 ? &entry : nullptr;
    }

    FileDescription* find(Fd fd) const {
        const DescriptorEntry* fd_entry = find_entry(fd);
        return fd_entry != nullptr ? &shared_.descriptions[fd_entry->description] : nullptr;
    }

    FileDescription& get_cwd() const { return shared_.descriptions[table_.cwd]; }

    // install() and set_cwd() take ownership of one reference. install() returns false if the table is full.
    bool install(Fd fd, FileDescription& file, bool close_on_exec) {
        const auto number = static_cast<unsigned>(fd);
        if (number >= max_descriptors) return false;
        Slot& chunk = table_.chunks[number / chunk_size];
        if (chunk == 0 && (chunk = shared_.chunks.allocate()) != 0) shared_.chunks[chunk] = {};
        if (chunk == 0) return false;
        close(fd);
        shared_.chunks[chunk][number % chunk_size] = {shared_.descriptions.get_slot(file) & INT32_MAX,
                                                      close_on_exec};
        return true;
    }

    void set_cwd(FileDescription& directory) {
        if (table_.cwd != 0) release_description(shared_, get_cwd());
        table_.cwd = shared_.descriptions.get_slot(directory);
    }

    void close(Fd fd) {
        DescriptorEntry* fd_entry = find_entry(fd);
        if (fd_entry == nullptr) return;
        release_description(shared_, shared_.descriptions[fd_entry->description]);
        *fd_entry = {};
    }

    // Calls visit(Fd, DescriptorEntry&) for each open descriptor.
    template <typename Visit>
    void for_each(Visit visit) {
        for (unsigned first = 0; first < max_descriptors; first += chunk_size) {
            const Slot chunk = table_.chunks[first / chunk_size];
            for (unsigned i = 0; chunk != 0 && i < chunk_size; i++)
                if (DescriptorEntry& fd_entry = shared_.chunks[chunk][i]; fd_entry.description != 0)
                    visit(Fd{static_cast<int>(first + i)}, fd_entry);
        }
    }

private:
    SharedState& shared_;
    DescriptorTable& table_;
};

constexpr std::string_view too_many_descriptors =
    "the guest exceeded Reprise's limit on open descriptors (65,280 per process, 131,071 in total)";

// Registers an `fd` that the kernel has just created, with O_CLOEXEC and O_NONBLOCK from `flags`. A file that
// can block gets a channel. Returns null if a table is full.
inline FileDescription* register_descriptor(SharedState& shared, Slot table, Fd fd, FileKind kind,
                                            unsigned flags, std::string_view path) {
    FileDescription* file = allocate_description(shared, kind, path);
    if (file == nullptr || !FdTable(shared, table).install(fd, *file, (flags & O_CLOEXEC) != 0))
        return nullptr;
    file->nonblocking = (flags & O_NONBLOCK) != 0;
    if (kind != FileKind::file && kind != FileKind::directory)
        file->channels = get_numbered_channel(file->serial);
    return file;
}

// Records the source and path of `file` in the current event.
inline void set_event_description(SharedState& shared, const FileDescription& file, PathUse use) {
    get_event_details(shared).source = file.source;
    get_event_details(shared).kernel_object = file.kernel_object;
    if (const std::string_view path = get_path(shared, file); !path.empty()) {
        get_event_details(shared).use = use;
        set_event_path(shared, path);
    }
}

}  // namespace reprise
