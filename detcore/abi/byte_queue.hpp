// Queues of bytes in the shared segment, as chains of blocks from one pool.
#pragma once

#include <sys/uio.h>

#include <span>

#include "detcore/abi/fixed_containers.hpp"

namespace reprise {

class BlockPool {
public:
    static constexpr uint32_t block_size = 4092;
    static constexpr uint32_t max_blocks = 1U << 14;

    // All zeroes is empty.
    struct Queue {
        Slot first, last;
        uint32_t start;  // in the first block
        uint32_t size;
    };

    // The number of bytes that can still be appended to any queue.
    size_t get_free_bytes() const {
        return size_t{max_blocks - 1 - std::min(in_use_, max_blocks - 1)} * block_size;
    }
    bool is_low_on_blocks() const { return in_use_ > max_blocks / 2; }

    // Requires `size` <= get_free_bytes().
    void append(Queue& queue, const void* bytes, size_t size) {
        for (const char* next = static_cast<const char*>(bytes); size > 0;) {
            const uint32_t end = (queue.start + queue.size) % block_size;
            if (end == 0) {
                const Slot added = blocks_.allocate();
                in_use_++;
                (queue.size == 0 ? queue.first : blocks_[queue.last].next) = added;
                queue.last = added;
            }
            const size_t chunk_bytes = std::min<size_t>(size, block_size - end);
            std::memcpy(&blocks_[queue.last].bytes[end], next, chunk_bytes);
            queue.size += static_cast<uint32_t>(chunk_bytes);
            next += chunk_bytes;
            size -= chunk_bytes;
        }
    }

    // Appends the first `size` bytes of `buffers`.
    void append(Queue& queue, std::span<const iovec> buffers, size_t size) {
        for (const iovec& buffer : buffers) {
            const size_t part = std::min(size, buffer.iov_len);
            append(queue, buffer.iov_base, part);
            size -= part;
        }
    }

    // Requires `offset + size` <= `queue.size`.
    void copy(const Queue& queue, size_t offset, void* to, size_t size) {
        Slot block = queue.first;
        for (offset += queue.start; offset >= block_size; offset -= block_size) block = blocks_[block].next;
        for (char* next = static_cast<char*>(to); size > 0; offset = 0, block = blocks_[block].next) {
            const size_t chunk_bytes = std::min(size, block_size - offset);
            std::memcpy(next, &blocks_[block].bytes[offset], chunk_bytes);
            next += chunk_bytes;
            size -= chunk_bytes;
        }
    }

    void drop(Queue& queue, size_t size) {
        size = std::min<size_t>(size, queue.size);
        queue.size -= static_cast<uint32_t>(size);
        const size_t end = queue.start + size;
        for (size_t freed_count = (queue.size == 0 ? end + block_size - 1 : end) / block_size;
             freed_count > 0; freed_count--) {
            const Slot next = blocks_[queue.first].next;
            blocks_.deallocate(queue.first);
            in_use_--;
            queue.first = next;
        }
        queue.start = queue.size == 0 ? 0 : static_cast<uint32_t>(end % block_size);
    }

    void clear(Queue& queue) { drop(queue, queue.size); }

private:
    struct Block {
        Slot next;
        std::array<char, block_size> bytes;
    };

    uint32_t in_use_;
    Pool<Block, max_blocks> blocks_;
};

}  // namespace reprise
