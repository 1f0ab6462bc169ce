// Tells one state of one file from every other, without opening it.
#pragma once

#include <sys/stat.h>

#include <compare>
#include <cstdint>

namespace reprise {

struct FileKey {
    uint64_t device = 0;
    uint64_t inode = 0;
    uint64_t size = 0;
    int64_t mtime_ns = 0;
    int64_t ctime_ns = 0;

    static FileKey from_stat(const struct stat& status) {
        const auto nanoseconds = [](const timespec& time) {
            return static_cast<int64_t>(static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 +
                                        static_cast<uint64_t>(time.tv_nsec));
        };
        return {status.st_dev, status.st_ino, static_cast<uint64_t>(status.st_size),
                nanoseconds(status.st_mtim), nanoseconds(status.st_ctim)};
    }

    // For a copy that nothing changes. No real file is on device zero.
    static FileKey from_content(uint64_t digest, uint64_t size) { return {.inode = digest, .size = size}; }
    bool is_content_key() const { return device == 0; }

    auto operator<=>(const FileKey&) const = default;
};

}  // namespace reprise
