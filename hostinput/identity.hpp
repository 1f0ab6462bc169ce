// Which file an open reached, and which version of it.
#pragma once

#include <sys/stat.h>

#include <cstdint>

#include "base/file_tree.hpp"

namespace reprise {

struct HostFileIdentity {
    uint64_t dev = 0;
    uint64_t ino = 0;
    uint64_t size = 0;
    int64_t mtime_sec = 0;
    uint32_t mtime_nsec = 0;

    bool operator==(const HostFileIdentity&) const = default;
};

inline HostFileIdentity identity_of(const struct stat& status) {
    return {status.st_dev, status.st_ino, static_cast<uint64_t>(status.st_size), status.st_mtim.tv_sec,
            static_cast<uint32_t>(status.st_mtim.tv_nsec)};
}

// Unlike an mtime, a ctime cannot be set back.
struct FileVersion {
    HostFileIdentity identity;
    FileTime ctime = 0;

    bool operator==(const FileVersion&) const = default;
};

inline FileVersion version_of(const struct stat& status) {
    return {identity_of(status), to_file_time(status.st_ctim)};
}

}  // namespace reprise
