// The file is `manifest_format`, the origin and a NUL, and for each entry its name, a NUL and its bytes.
#include "hostinput/snapshot_manifest.hpp"

#include <cstring>
#include <utility>

#include "base/error.hpp"
#include "base/files.hpp"

namespace reprise {
namespace {

constexpr std::string_view manifest_format = "reprise snapshot 1\n";

std::optional<Sha256Digest> hash_path_content(const std::string& path, mode_t mode) {
    if (S_ISLNK(mode)) return sha256(try_read_link(path).value_or(""));
    if (!S_ISREG(mode)) return Sha256Digest{};
    const UniqueFd fd(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC));
    return sha256_of_file(fd.get());
}

}  // namespace

std::optional<FileFingerprint> FileFingerprint::from_path(const std::string& path) {
    struct stat status{};
    if (::lstat(path.c_str(), &status) != 0) return std::nullopt;
    const std::optional<Sha256Digest> content = hash_path_content(path, status.st_mode);
    struct stat after{};
    if (!content || ::lstat(path.c_str(), &after) != 0 || version_of(after) != version_of(status))
        return std::nullopt;
    return FileFingerprint{status.st_mode, to_file_time(status.st_mtim), *content};
}

SnapshotManifest SnapshotManifest::load(const std::string& file) {
    const std::string bytes = read_file(file);
    std::string_view rest = bytes;
    const auto require = [&](bool holds) {
        if (!holds) fail("{} is damaged or from a later release", file);
    };
    const auto take = [&](size_t size) {
        require(size <= rest.size());
        return std::exchange(rest, rest.substr(size)).substr(0, size);
    };
    const auto take_name = [&] {
        std::string name(take(rest.find('\0')));
        take(1);
        return name;
    };
    require(take(manifest_format.size()) == manifest_format);
    SnapshotManifest manifest{take_name()};
    while (!rest.empty()) {
        Entry& entry = manifest.entries[take_name()];
        std::memcpy(&entry, take(sizeof entry).data(), sizeof entry);
    }
    return manifest;
}

void SnapshotManifest::save(const std::string& file) const {
    std::string bytes = std::string(manifest_format) + origin + '\0';
    for (const auto& [name, entry] : entries)
        bytes.append(name + '\0').append(reinterpret_cast<const char*>(&entry), sizeof entry);
    replace_file(file, bytes, S_IRUSR | S_IWUSR);
}

}  // namespace reprise
