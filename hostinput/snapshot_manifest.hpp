// What a snapshot held when it was taken. It is kept beside the copy, so that it outlasts a kill.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/sha256.hpp"
#include "hostinput/identity.hpp"

namespace reprise {

// What a file has in common with its copy.
struct FileFingerprint {
    mode_t mode = 0;
    FileTime mtime = 0;
    Sha256Digest content{};  // of a file's bytes or a link's target

    // Empty if it is missing, cannot be read, or changes meanwhile.
    static std::optional<FileFingerprint> from_path(const std::string& path);
    bool operator==(const FileFingerprint&) const = default;
};

struct SnapshotManifest {
    struct Entry {
        FileFingerprint fingerprint;
        FileVersion copy_version;  // avoids reading an unmodified copy
    };

    std::string origin;
    std::map<std::string, Entry> entries;  // by path relative to the origin or the copy

    // Both throw an Error.
    static SnapshotManifest load(const std::string& file);
    void save(const std::string& file) const;
};

}  // namespace reprise
