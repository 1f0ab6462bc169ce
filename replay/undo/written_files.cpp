#include "replay/undo/written_files.hpp"

#include <fmt/core.h>
#include <xxhash.h>

#include <algorithm>
#include <unordered_map>

#include "base/file_tree.hpp"
#include "base/files.hpp"
#include "base/paths.hpp"
#include "detcore/fs/private_directory.hpp"
#include "replay/undo/owner_access.hpp"
#include "replay/undo/range_set.hpp"

namespace reprise {
namespace {

// For a host file larger than this, only the blocks that the guest wrote are compared. Whole blocks make the
// result independent of the notification granularity that other observers request.
constexpr uint64_t compared_block = uint64_t{1} << 20;

// Zeros are left out, so that holes need not be read and equal written zeros.
void digest_blocks(Sha256& hash, int fd, ByteRange range) {
    std::string block;
    for (uint64_t offset = range.begin; offset < range.end; offset += compared_block) {
        if (range.end - offset > compared_block)
            offset = skip_hole(fd, offset) / compared_block * compared_block;
        if (offset >= range.end) break;
        block.resize(std::min(compared_block, range.end - offset));
        if (!read_padded(fd, offset, block)) {
            hash.update("unreadable");
        } else if (block.find_first_not_of('\0') != std::string::npos) {
            const XXH128_hash_t digest = XXH3_128bits(block.data(), block.size());
            hash.update(fmt::format(" {}:{:x}:{:x}", offset, digest.high64, digest.low64));
        }
    }
}

// On disk, a link into TMPDIR holds the name of one run's private directory.
std::string read_guest_link_target(const std::string& link) {
    std::string target = retry_as_owner(link, [&] { return try_read_link(link); }).value_or("");
    const std::string_view top = std::string_view(target).substr(0, guest_tmpdir.size());
    constexpr std::string_view tmp = "/tmp/";
    if (top.starts_with(tmp) && PrivateDirectory::matches_name(top.substr(tmp.size())))
        target.replace(0, guest_tmpdir.size(), guest_tmpdir);
    return target;
}

}  // namespace

struct WrittenFiles::Changes {
    struct Name {
        bool existed = false;     // before the run
        bool guest_made = false;  // it may lead to a file that the guest made
    };

    std::map<std::string, Name> names;
    std::unordered_map<InodeKey, RangeSet, InodeKey::Hash> host_files;
    // a host file's last link, which the previous syscall may have removed
    std::optional<std::pair<std::string, InodeKey>> pending_removal;

    // The written blocks of the file at `path`, if it is a host file that is large or was written.
    RangeSet* track_path(const std::string& path, const std::optional<struct stat>& status) {
        const bool guest_made =
            !is_descriptor_path(path) &&
            names.try_emplace(path, Name{.existed = status.has_value()}).first->second.guest_made;
        if (!status || guest_made || !S_ISREG(status->st_mode)) return nullptr;
        if (const auto known = host_files.find(get_inode_key(*status)); known != host_files.end())
            return &known->second;
        const auto size = static_cast<uint64_t>(status->st_size);
        if (size <= compared_block) return nullptr;
        RangeSet& written = host_files[get_inode_key(*status)];
        written.add(align_range({size, PendingChange::to_end}, compared_block));
        return &written;
    }

    void track_removal(const std::string& path) {
        const std::optional<struct stat> status = stat_as_owner(path);
        if (track_path(path, status) != nullptr && status && status->st_nlink == 1)
            pending_removal.emplace(path, get_inode_key(*status));
    }

    // A file that the guest makes next may get the inode number of one that has gone.
    void forget_removed() {
        if (!pending_removal) return;
        const std::optional<struct stat> status = stat_as_owner(pending_removal->first);
        if (!status || get_inode_key(*status) != pending_removal->second)
            host_files.erase(pending_removal->second);
        pending_removal.reset();
    }

    // The syscall may fail, so the state of `from` and its subtree is copied to `to`, not moved.
    void copy_name_state(const std::string& from, const std::string& to) {
        if (is_descriptor_path(from) || names[from].guest_made) names[to].guest_made = true;
        if (is_within(to, from)) return;
        const std::string prefix = from + '/';
        for (auto below = names.lower_bound(prefix); below != names.end() && below->first.starts_with(prefix);
             ++below)
            names[to + below->first.substr(from.size())].guest_made |= below->second.guest_made;
    }

    Sha256Digest digest(const std::string& path, const struct stat& status) const {
        Sha256 hash;
        if (S_ISLNK(status.st_mode)) hash.update(read_guest_link_target(path));
        if (!S_ISREG(status.st_mode)) return hash.finish();

        const auto size = static_cast<uint64_t>(status.st_size);
        hash.update(std::to_string(size));
        const UniqueFd fd = size == 0 ? UniqueFd() : open_as_owner(path, O_RDONLY);
        const auto large = host_files.find(get_inode_key(status));
        if (large == host_files.end()) {
            digest_blocks(hash, fd.get(), {0, size});
        } else {
            for (const auto& [begin, end] : large->second.get_ranges())
                digest_blocks(hash, fd.get(), {begin, std::min(end, size)});
        }
        return hash.finish();
    }
};

WrittenFiles::WrittenFiles() : changes_(std::make_unique<Changes>()) {}
WrittenFiles::~WrittenFiles() = default;

ByteRange WrittenFiles::before_change(const PendingChange& change) {
    using enum ChangeKind;
    Changes& changes = *changes_;
    if (!change.private_source_path.empty()) {
        for (const TreeEntry& entry : list_tree_as_owner(change.private_source_path))
            changes.names[change.path + entry.suffix].guest_made = true;
        return {};
    }
    changes.forget_removed();
    if (change.kind == create) {
        if (std::optional<std::string> name = resolve_creation_path(change.path))
            changes.names[std::move(*name)].guest_made = true;
        return {};
    }
    if (change.kind == remove) {
        changes.track_removal(change.path);
        return {};
    }

    const std::optional<struct stat> status = stat_as_owner(change.path);
    if (!status) return {};
    RangeSet* written = changes.track_path(change.path, status);
    if (change.kind == write) {
        // All of a small file counts, even once it has grown.
        const ByteRange covered =
            written != nullptr ? written->add(align_range(get_write_range(change), compared_block))
                               : changes.host_files[get_inode_key(*status)].add({0, PendingChange::to_end});
        // A write through each hard link must be notified, whatever other observers request.
        return status->st_nlink > 1 ? ByteRange{} : covered;
    }
    if (change.kind == metadata) return {};
    changes.track_removal(change.path2);
    if (change.kind != rename) changes.pending_removal.reset();
    changes.copy_name_state(change.path, change.path2);
    if (change.kind == exchange) changes.copy_name_state(change.path2, change.path);
    return {};
}

void WrittenFiles::on_deferred_change(const DeferredChange& change) {
    changes_->names[change.path].guest_made = true;
    changes_->host_files.erase({change.dev, change.ino});  // a removed one may have had its number
}

WrittenState WrittenFiles::read_state() const {
    changes_->forget_removed();
    WrittenState state;
    for (const auto& [path, name] : changes_->names) {
        if (const std::optional<struct stat> status = stat_as_owner(path))
            state.emplace_hint(state.end(), path,
                               WrittenVersion{status->st_mode, changes_->digest(path, *status)});
        else if (name.existed)
            state.emplace_hint(state.end(), path, WrittenVersion{});
    }
    return state;
}

std::vector<std::string> find_differing_outputs(const WrittenState& first, const WrittenState& second) {
    std::vector<std::string> paths;
    for (const auto& [path, version] : first)
        if (const auto other = second.find(path); other == second.end() || other->second != version)
            paths.push_back(path);
    for (const auto& [path, version] : second)
        if (!first.contains(path)) paths.push_back(path);
    std::ranges::sort(paths);
    return paths;
}

}  // namespace reprise
