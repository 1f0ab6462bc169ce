// A file's mode, owner, times and extended attributes, and a digest of a directory's names.
#pragma once

#include <sys/stat.h>
#include <cstdint>

#include <optional>
#include <string>
#include <vector>

namespace reprise {

struct ExtendedAttribute {
    std::string name;
    std::string value;

    bool operator==(const ExtendedAttribute&) const = default;
};

struct FileAttributes {
    struct stat status{};
    std::vector<ExtendedAttribute> extended;
};

inline bool is_same_time(const timespec& current, const timespec& right) {
    return current.tv_sec == right.tv_sec && current.tv_nsec == right.tv_nsec;
}

FileAttributes read_attributes(const std::string& path, const struct stat& status);

// Sets only the attributes of `target` that differ from `current`. Returns false with errno set if any
// failed. Skips times that only the owner may set.
bool restore_attributes(const std::string& path, const FileAttributes& target, const FileAttributes& current);

// Does not depend on the order of the entries.
std::optional<uint64_t> hash_listing(const std::string& directory);

}  // namespace reprise
