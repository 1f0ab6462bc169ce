#include "base/sparse_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/file_tree.hpp"

namespace reprise {
namespace {

constexpr uint64_t hole_block_size = 4096;

uint64_t get_block_start(uint64_t offset) { return offset / hole_block_size * hole_block_size; }
uint64_t get_next_block_start(uint64_t offset) { return get_block_start(offset) + hole_block_size; }

bool is_in_zero_block(int fd, uint64_t offset) {
    std::array<char, hole_block_size> block{};
    return ::pread(fd, block.data(), block.size(), static_cast<off_t>(get_block_start(offset))) >= 0 &&
           block == decltype(block){};
}

}  // namespace

SparseFile::SparseFile(int fd) : fd_(fd) {
    constexpr off_t max_inspected_size = 16 << 20;
    struct stat status{};
    ::fstat(fd, &status);
    size_ = static_cast<uint64_t>(status.st_size);
    inspects_content_ = status.st_blocks * 512 <= max_inspected_size;
}

uint64_t SparseFile::seek_on_host(uint64_t offset, int whence) const {
    const off_t position = ::lseek(fd_, static_cast<off_t>(offset), whence);
    if (position >= 0) return std::min(static_cast<uint64_t>(position), size_);
    return errno != ENXIO && whence == SEEK_DATA ? std::min(offset, size_) : size_;
}

uint64_t SparseFile::find_data(uint64_t offset) const {
    for (;; offset = get_next_block_start(offset)) {
        offset = seek_on_host(offset, SEEK_DATA);
        if (offset == size_ || !inspects_content_ || !is_in_zero_block(fd_, offset)) return offset;
    }
}

uint64_t SparseFile::find_hole(uint64_t offset) const {
    if (!inspects_content_) return seek_on_host(offset, SEEK_HOLE);
    while (offset < size_ && !is_in_zero_block(fd_, offset)) offset = get_next_block_start(offset);
    return std::min(offset, size_);
}

uint64_t SparseFile::count_data_bytes() const {
    uint64_t count = 0;
    for (uint64_t begin = find_data(0); begin < size_;) {
        // Another process may be writing the file.
        const uint64_t end = std::max(find_hole(begin), begin + 1);
        count += end - begin;
        begin = find_data(end);
    }
    return count;
}

void restore_allocation(int fd, const struct stat& original, uint64_t begin, uint64_t end) {
    if (!is_sparse(original)) {
        if (struct stat status{}; ::fstat(fd, &status) == 0 && is_sparse(status))
            ::fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, status.st_size);
        return;
    }
    // A preallocated extent is not data to SEEK_DATA, so each gap between two blocks of data is punched.
    const auto punch = [fd](uint64_t from, uint64_t to) {
        if (from < to)
            ::fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(from),
                        static_cast<off_t>(to - from));
    };
    end = get_next_block_start(end - 1);
    uint64_t hole_start = get_block_start(begin);
    for (uint64_t offset = hole_start; (offset = skip_hole(fd, offset)) < end;
         offset = get_next_block_start(offset)) {
        if (is_in_zero_block(fd, offset)) continue;
        punch(hole_start, get_block_start(offset));
        hole_start = get_next_block_start(offset);
    }
    punch(hole_start, end);
}

}  // namespace reprise
