// Listing, copying and removing, by system calls that do no more than is asked.
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace reprise {

struct InodeKey {
    uint64_t dev = 0;
    uint64_t ino = 0;

    bool operator==(const InodeKey&) const = default;
    bool operator<(const InodeKey& other) const {
        return dev != other.dev ? dev < other.dev : ino < other.ino;
    }

    struct Hash {
        size_t operator()(const InodeKey& key) const noexcept { return key.ino ^ (key.dev << 40); }
    };
};
inline InodeKey get_inode_key(const struct stat& status) { return {status.st_dev, status.st_ino}; }

// Nanoseconds of real time since 1970, as the kernel stamps files. Saturates.
using FileTime = int64_t;
FileTime to_file_time(const timespec& time);
FileTime get_current_file_time();

// Visits each name in an open directory, `.` and `..` too. False, with errno set, on an error.
// Async-signal-safe.
template <typename Visit>
bool for_each_name_in(int directory, Visit visit) {
    alignas(dirent64) std::array<char, 32768> entries;
    for (;;) {
        const ssize_t size = ::getdents64(directory, entries.data(), entries.size());
        if (size <= 0) return size == 0;
        for (const char* next = entries.data(); next < entries.data() + size;) {
            const auto* entry = reinterpret_cast<const dirent64*>(next);
            next += entry->d_reclen;
            visit(std::string_view(entry->d_name));
        }
    }
}

// Unsorted, without `.` and `..`. Empty, with errno set, if it cannot be listed.
std::optional<std::vector<std::string>> try_list_directory(const std::string& path,
                                                           int relative_to = AT_FDCWD);

// Where the next data of a sparse file may be, at or after `offset`. UINT64_MAX if only a hole is left.
// Moves the descriptor's offset.
uint64_t skip_hole(int fd, uint64_t offset);

// Fills `buffer` from `offset` on, with zeros past the end of the file. False, with errno set, on an error.
bool read_padded(int fd, uint64_t offset, std::string& buffer);
bool write_at(int fd, uint64_t offset, std::string_view bytes);

// Copies into a part of `to` that is still empty, leaving holes as holes: the caller sets its final size.
bool copy_bytes(int from, uint64_t from_offset, int to, uint64_t to_offset, uint64_t size);

// As far as it can, read-only directories included. Follows no symlink.
void remove_tree(const std::string& path);

}  // namespace reprise
