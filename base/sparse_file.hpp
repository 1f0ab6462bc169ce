// Finds the holes of a sparse file in a way that does not depend on the page cache or on writeback.
//
// A file is sparse if the host has allocated less than its size. Its holes are then its 4 KiB blocks that
// hold only zeros, allocated or not. For a file with over 16 MiB allocated, that would take too long, so its
// holes are those that the host reports.
#pragma once

#include <sys/stat.h>

#include <cstdint>

namespace reprise {

constexpr bool is_sparse(const struct stat& status) { return status.st_blocks * 512 < status.st_size; }

class SparseFile {
public:
    // `fd` is open for reading, and its offset may change. Bytes that cannot be read count as data.
    explicit SparseFile(int fd);

    uint64_t get_size() const { return size_; }

    // The first offset from `offset` on that is in data, or in a hole; the file's size if there is none.
    uint64_t find_data(uint64_t offset) const;
    uint64_t find_hole(uint64_t offset) const;

    uint64_t count_data_bytes() const;

private:
    uint64_t seek_on_host(uint64_t offset, int whence) const;

    int fd_;
    uint64_t size_ = 0;
    bool inspects_content_ = false;
};

// Makes the file sparse or not, as `original` was, without changing its content. Only [begin, end) may have
// lost its holes. Does nothing where the file system has no fallocate.
void restore_allocation(int fd, const struct stat& original, uint64_t begin, uint64_t end);

}  // namespace reprise
