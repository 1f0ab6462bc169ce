// Directories are listed whole, sorted unless a seed shuffles them, and with the inode numbers that stat
// gives.
#include <dirent.h>
#include <linux/magic.h>
#include <sys/statfs.h>

#include "base/files.hpp"
#include "detcore/abi/inode_table.hpp"
#include "detcore/api/directory_entries.hpp"
#include "detcore/dispatch/handler_helpers.hpp"
#include "detcore/procfs/lookup.hpp"
#include "detcore/syscalls/handlers.hpp"

namespace reprise::syscalls {
namespace {

struct ListedEntry {
    std::string name;
    uint64_t inode_number;
    uint8_t type;
};

struct Listing : FileState {
    std::optional<std::vector<ListedEntry>> entries;
    size_t position = 0;
};

// Resolves one directory's entries to inodes with as few host queries as possible.
class EntryInodes {
public:
    EntryInodes(SharedState& shared, HostQueries& host_queries, int directory)
        : shared_(shared), host_queries_(host_queries), directory_(directory) {
        const FileStatus status =
            host_queries_.stat_file(directory_, "", AT_EMPTY_PATH).value_or(FileStatus{});
        device_ = get_device(status);
        predates_run_ = host_queries_.query(
            [&] { return to_nanoseconds(status.stx_ctime) < shared_.settings.stable_ctime_limit; });
    }

    // Null if `entry` has vanished or its inode number derives from its path alone. Corrects entry.d_type.
    Inode* find(dirent& entry) {
        const bool is_file_or_symlink = entry.d_type == DT_REG || entry.d_type == DT_LNK;
        Inode* known = find_known_inode(shared_.inodes, device_, entry.d_ino);
        const auto as_listed = [&] {
            return known != nullptr
                       ? known
                       : require_inode(add_inode(shared_.inodes, device_, entry.d_ino, unknown_birth));
        };
        // In a directory that has changed, a known number may have been another file's.
        if (is_file_or_symlink && trusts_dirent_inodes_ && (known == nullptr || predates_run_))
            return as_listed();

        const auto found =
            host_queries_.stat_file(directory_, entry.d_name, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT);
        if (!found) return nullptr;
        const FileStatus& host = *found;
        // Linux lists the inode under a mount point. The result must not depend on whether we called statx.
        if (is_file_or_symlink && (host.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0) return as_listed();
        entry.d_type = static_cast<uint8_t>(IFTODT(host.stx_mode));
        // d_ino differs from st_ino on an overlay of several file systems, and on some FUSE file systems.
        if (is_file_or_symlink)
            trusts_dirent_inodes_ = get_device(host) == device_ && host.stx_ino == entry.d_ino;
        return is_in_proc_or_sys(shared_.settings, host)
                   ? nullptr
                   : require_inode(find_or_add_inode(shared_.inodes, host));
    }

private:
    static Inode* require_inode(Inode* inode) {
        if (inode == nullptr) throw RunEnded{ExitReason::refused, std::string(too_many_inodes)};
        return inode;
    }

    SharedState& shared_;
    HostQueries& host_queries_;
    int directory_;
    uint64_t device_ = 0;
    bool predates_run_ = false;
    bool trusts_dirent_inodes_ = false;
};

// Serializes the guest-visible entries.
HostQueries::OptionalString read_visible_entries(const PathTranslator& paths, const std::string& proc_path,
                                                 DIR* directory) {
    if (directory == nullptr) return std::nullopt;
    const std::string host_directory = try_read_link(proc_path).value_or("");
    const bool is_filtered = paths.filters_entries_of(host_directory);
    std::string entries;
    while (const dirent* entry = ::readdir(directory)) {
        const std::string_view name =
            is_filtered ? paths.get_visible_name(host_directory, entry->d_name) : entry->d_name;
        if (!name.empty()) append_entry(entries, *entry, name);
    }
    return entries;
}

constexpr size_t type_offset = offsetof(dirent64, d_type);

size_t get_dirent_size(const ListedEntry& entry) { return (type_offset + entry.name.size() + 2 + 7) / 8 * 8; }

// getdents stores the type in a record's last byte, getdents64 before the name.
void append_record(std::string& records, const ListedEntry& entry, size_t next_position, bool is_64) {
    const struct {
        uint64_t number, next;
        uint16_t size;
    } header{entry.inode_number, next_position, static_cast<uint16_t>(get_dirent_size(entry))};
    records.resize(records.size() + header.size);
    const std::span record = std::span(records).last(header.size);
    std::memcpy(record.data(), &header, type_offset);
    (is_64 ? record[type_offset] : record.back()) = static_cast<char>(entry.type);
    entry.name.copy(&record[is_64 ? type_offset + 1 : type_offset], entry.name.size());
}

FileDescription* access_directory(Thread& thread, Fd fd, PathUse use) {
    FileDescription* directory = thread.get_fd_table().find(fd);
    if (directory == nullptr || directory->kind != FileKind::directory) return nullptr;
    set_event_description(thread.shared, *directory, use);
    return directory;
}

class DirectoryHandlers {
public:
    DirectoryHandlers(const RunOptions& options, HostQueries& host_queries, OpenFiles& open_files,
                      PathTranslator& paths, const procfs::Sources& procfs)
        : options_(options),
          host_queries_(host_queries),
          open_files_(open_files),
          paths_(paths),
          procfs_(procfs) {}

    SyscallResult sys_getdents(Thread& thread, Fd fd, RemotePtr<void> to, int size) {
        return get_directory_entries(thread, fd, to.address, size, false);
    }
    SyscallResult sys_getdents64(Thread& thread, Fd fd, RemotePtr<void> to, int size) {
        return get_directory_entries(thread, fd, to.address, size, true);
    }

    // Rewinding reads the directory anew.
    SyscallResult sys_lseek(Thread& thread, Fd fd, off_t offset, int whence) {
        FileDescription* directory = access_directory(thread, fd, PathUse::query_metadata);
        if (directory == nullptr) return -EBADF;
        auto& listing = open_files_.find_or_attach<Listing>(*directory);
        if (whence >= SEEK_END && whence <= SEEK_HOLE &&
            options_.corrections.contains(Correction::directory_offsets)) {
            const std::optional<off_t> end = get_end_offset(thread, fd, *directory);
            if (!end || (whence == SEEK_END && __builtin_add_overflow(offset, *end, &offset))) return -EINVAL;
            if (whence != SEEK_END && (offset < 0 || offset >= *end)) return -ENXIO;
            if (whence == SEEK_HOLE) offset = *end;
            whence = SEEK_SET;
        }
        if (whence == SEEK_CUR && __builtin_add_overflow(offset, listing.position, &offset)) return -EINVAL;
        if ((whence != SEEK_SET && whence != SEEK_CUR) || offset < 0) return -EINVAL;
        listing.position = static_cast<size_t>(offset);
        if (offset == 0) listing.entries.reset();
        directory->listing_at_end = false;
        return offset;
    }

private:
    // The base of SEEK_END, which tmpfs lacks. Every other file system has that of ext4, since a directory's
    // size depends on its history.
    std::optional<off_t> get_end_offset(const Thread& thread, Fd fd, const FileDescription& directory) {
        if (is_proc_or_sys_file(directory)) return 0;
        const bool is_tmpfs = host_queries_.query([&] {
            struct statfs status{};
            return ::statfs(get_proc_fd_path(thread, fd).c_str(), &status) == 0 &&
                   status.f_type == TMPFS_MAGIC;
        });
        return is_tmpfs ? std::nullopt : std::optional(INT64_MAX);
    }

    // Nothing, with errno set, if it cannot be read.
    std::optional<std::vector<ListedEntry>> read_directory(Thread& thread, Fd fd, std::string_view path) {
        const std::string proc_path = get_proc_fd_path(thread, fd);
        const std::unique_ptr<DIR, int (*)(DIR*)> directory(::opendir(proc_path.c_str()), ::closedir);
        const auto visible = host_queries_.query_string(
            [&] { return read_visible_entries(paths_, proc_path, directory.get()); });
        if (!visible) return std::nullopt;
        EntryInodes inodes(thread.shared, host_queries_, directory ? ::dirfd(directory.get()) : -1);

        std::vector<ListedEntry> entries;
        std::string entry_path;
        dirent entry{};
        for (std::string_view rest = *visible; !rest.empty();) {
            const std::string_view name = parse_next_entry(rest, entry);
            entry_path = path;
            if (name != ".") entry_path.append(path == "/" ? "" : "/").append(name);
            Inode* inode = inodes.find(entry);
            entries.push_back({std::string(name),
                               inode != nullptr ? assign_inode_number(thread.shared, *inode, entry_path)
                                                : make_inode_number(hash_text(0, entry_path)),
                               entry.d_type});
        }
        return entries;
    }

    std::optional<std::vector<ListedEntry>> read_kernel_directory(Thread& thread, const std::string& path) {
        std::optional<std::vector<procfs::Entry>> known = procfs::list_entries(procfs_, thread, path);
        if (!known) return std::nullopt;
        std::vector<ListedEntry> entries;
        for (const auto& [name, type] : *known)
            entries.push_back(
                {name, make_inode_number(hash_text(0, name == "." ? path : path + "/" + name)), type});
        return entries;
    }

    std::optional<std::vector<ListedEntry>> read_ordered_entries(Thread& thread, Fd fd,
                                                                 const FileDescription& directory) {
        const std::string path(get_path(thread.shared, directory));
        auto entries = is_proc_or_sys_file(directory) ? read_kernel_directory(thread, path) : std::nullopt;
        if (!entries) entries = read_directory(thread, fd, path);
        if (!entries) return std::nullopt;
        const auto files = std::partition(entries->begin(), entries->end(), [](const ListedEntry& entry) {
            return entry.name == "." || entry.name == "..";
        });
        std::ranges::sort(entries->begin(), files, {}, &ListedEntry::name);
        std::ranges::sort(files, entries->end(), {}, &ListedEntry::name);
        // As in ext4, a hash of the name decides, so two listings agree.
        const std::optional<uint64_t>& seed = options_.chaos.directory_order;
        if (seed && thread.shared.are_seeds_active() && !is_proc_or_sys_file(directory))
            std::ranges::stable_sort(files, entries->end(), {},
                                     [&](const ListedEntry& entry) { return hash_text(*seed, entry.name); });
        return entries;
    }

    long get_directory_entries(Thread& thread, Fd fd, GuestAddress to, int size, bool is_64) {
        SharedState& shared = thread.shared;
        FileDescription* directory = access_directory(thread, fd, PathUse::list);
        if (directory == nullptr) return get_bad_fd_error(thread, fd, -ENOTDIR);
        auto& listing = open_files_.find_or_attach<Listing>(*directory);
        if (!listing.entries) listing.entries = read_ordered_entries(thread, fd, *directory);
        if (!listing.entries) return -errno;

        const std::vector<ListedEntry>& entries = *listing.entries;
        std::string records;
        size_t position = listing.position;
        for (; position < entries.size(); position++) {
            if (records.size() + get_dirent_size(entries[position]) > static_cast<unsigned>(size)) break;
            append_record(records, entries[position], position + 1, is_64);
        }
        if (records.empty() && position < entries.size()) return -EINVAL;
        thread.process.memory.write(to, std::as_bytes(std::span(records)));
        add_to_digest(shared, records.data(), records.size());
        listing.position = position;
        directory->listing_at_end = position >= entries.size();
        return std::ssize(records);
    }

    const RunOptions& options_;
    HostQueries& host_queries_;
    OpenFiles& open_files_;
    PathTranslator& paths_;
    const procfs::Sources& procfs_;
};

}  // namespace

void add_directory_handlers(HandlerTable& table, const RunOptions& options, HostQueries& host_queries,
                            OpenFiles& open_files, PathTranslator& paths, const procfs::Sources& procfs) {
    table.add<DirectoryHandlers>(options, host_queries, open_files, paths, procfs);
}

}  // namespace reprise::syscalls
