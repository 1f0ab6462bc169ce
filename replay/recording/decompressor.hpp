// Decompresses a zstd file on a thread of its own, a little ahead of its reader.
#pragma once

#include <string>

#include "base/unique_fd.hpp"
#include "base/worker_queue.hpp"

namespace reprise {

class Decompressor {
public:
    explicit Decompressor(std::string file);
    Decompressor(const Decompressor&) = delete;
    Decompressor& operator=(const Decompressor&) = delete;
    ~Decompressor();

    // The next bytes, which live until the next call; none at the end. Throws an Error if the file is cut
    // short or damaged.
    std::string_view read();

private:
    void decompress(BoundedQueue<std::string>& full);

    static constexpr size_t buffer_count = 4;

    std::string file_;
    UniqueFd fd_;
    BoundedQueue<std::string> free_buffers_{SIZE_MAX};
    std::string current_;
    WorkerQueue<std::string> filled_buffers_{buffer_count, [this](auto& full) { decompress(full); }};
};

}  // namespace reprise
