#include "hostinput/snapshot.hpp"

#include <array>
#include <climits>
#include <cstdlib>
#include <utility>

#include "base/error.hpp"
#include "base/files.hpp"
#include "hostinput/rules.hpp"
#include "hostinput/tree_copy.hpp"
#include "hostinput/write_back.hpp"

namespace reprise {
namespace {

constexpr std::string_view snapshots_kind = "snapshots";

std::string resolve_origin(const std::string& origin) {
    std::array<char, PATH_MAX> resolved;
    struct stat status{};
    if (::realpath(origin.c_str(), resolved.data()) == nullptr || ::stat(resolved.data(), &status) != 0)
        fail_errno("cannot snapshot {}", origin);
    const std::string_view path = resolved.data();
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        fail("cannot snapshot {}: it is neither a regular file nor a directory", origin);
    if (path == "/" || (is_kernel_object(path) && !is_within(path, "/dev/shm")))
        fail("cannot snapshot {}: the kernel generates the contents of /proc, /sys and /dev", origin);
    return std::string(path);
}

std::string get_copy_path(const LockedDirectory& directory) { return directory.get_path() + "/copy"; }

// It is there from when the copy is complete until the copy is written back.
std::string get_manifest_path(const LockedDirectory& directory) { return directory.get_path() + "/manifest"; }

// Unless this succeeds, the directory stays for a later invocation.
std::vector<std::string> write_back_from(LockedDirectory& directory, RemovalPolicy removals) {
    try {
        const SnapshotManifest manifest = SnapshotManifest::load(get_manifest_path(directory));
        WriteBackResult result =
            write_back({manifest, get_copy_path(directory), "." + directory.get_name(), removals});
        if (result.changed_origin && removals == RemovalPolicy::skip)
            result.notes.insert(
                result.notes.begin(),
                "wrote back the changes of a killed invocation under --snapshot " + manifest.origin);
        ::unlink(get_manifest_path(directory).c_str());
        return std::move(result.notes);
    } catch (const std::exception& error) {
        directory.abandon();
        return {fmt::format("the snapshot {} is kept, because its write-back is incomplete: {}",
                            get_copy_path(directory), error.what())};
    }
}

}  // namespace

HostInputSnapshot::HostInputSnapshot(const std::string& origin)
    : origin_(resolve_origin(origin)),
      directory_(snapshots_kind, Storage::persistent),
      copy_(get_copy_path(directory_)) {
    SnapshotManifest manifest{origin_};
    copy_tree(origin_, copy_, [&](const std::string& path, const struct stat& original) {
        const std::optional<FileFingerprint> fingerprint = FileFingerprint::from_path(path);
        struct stat status{};
        if (!fingerprint || ::lstat(path.c_str(), &status) != 0) fail_errno("cannot read the copy {}", path);
        manifest.entries[path.substr(copy_.size())] = {*fingerprint, version_of(status)};
        origins_.emplace(get_inode_key(status), identity_of(original));
    });
    manifest.save(get_manifest_path(directory_));
}

HostInputSnapshot::~HostInputSnapshot() {
    if (!written_back_) directory_.abandon();
}

std::vector<std::string> HostInputSnapshot::write_back() {
    if (std::exchange(written_back_, true)) return {};
    return write_back_from(directory_, RemovalPolicy::apply);
}

std::optional<HostFileIdentity> HostInputSnapshot::origin_identity(const HostFileIdentity& reached) const {
    const auto found = origins_.find({reached.dev, reached.ino});
    if (found == origins_.end()) return std::nullopt;
    return found->second;
}

std::vector<std::string> write_back_abandoned_snapshots() {
    std::vector<std::string> notes;
    for (LockedDirectory& directory : LockedDirectory::claim_abandoned(snapshots_kind, Storage::persistent)) {
        if (::access(get_manifest_path(directory).c_str(), F_OK) != 0) continue;
        for (std::string& note : write_back_from(directory, RemovalPolicy::skip))
            notes.push_back(std::move(note));
    }
    return notes;
}

}  // namespace reprise
