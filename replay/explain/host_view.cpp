#include "replay/explain/host_view.hpp"

#include <sys/stat.h>

#include <algorithm>
#include "replay/explain/syscall_groups.hpp"

namespace reprise {
namespace {

std::optional<FileChange> classify_change(const std::optional<ObservedFile>& before,
                                          const std::optional<ObservedFile>& after) {
    if (!before && !after) return std::nullopt;
    if (!before || !after) return before ? FileChange::vanished : FileChange::appeared;
    if (before->target != after->target) return FileChange::link;

    const FileMetadata& old_value = before->metadata;
    const FileMetadata& new_value = after->metadata;
    const bool hashed = before->content && after->content;
    if (hashed && before->content != after->content)
        return S_ISDIR(old_value.mode) && S_ISDIR(new_value.mode) ? FileChange::listing : FileChange::content;
    if (!hashed && S_ISREG(old_value.mode) && S_ISREG(new_value.mode)) {
        if (old_value.size != new_value.size) return FileChange::content;
        if (old_value.size > HOST_INPUT_CONTENT_LIMIT &&
            to_file_identity(old_value) != to_file_identity(new_value))
            return FileChange::content;
        if (!has_same_mtime(old_value, new_value)) return FileChange::metadata;
    }
    return has_same_access(old_value, new_value) ? std::nullopt : std::optional(FileChange::metadata);
}

}  // namespace

bool has_same_access(const FileMetadata& one, const FileMetadata& other) {
    return one.mode == other.mode && one.uid == other.uid && one.gid == other.gid;
}

bool has_same_mtime(const FileMetadata& one, const FileMetadata& other) {
    return one.mtime_sec == other.mtime_sec && one.mtime_nsec == other.mtime_nsec;
}

const HostNode* PathResolution::get_final_node() const {
    return !steps.empty() && steps.back().path == end ? &steps.back() : nullptr;
}

void HostView::add(const Event& event) {
    if (event.file && (is_within(event.path, guest_tmpdir) || is_kernel_object(event.path)))
        aliases_.insert_or_assign(std::string(event.path), Inode{event.file->dev, event.file->ino});
    if (event.use == PathUse::rebind && event.result == 0 && is_rename_syscall(event.call))
        original_paths_.insert_or_assign(normalize_path(event.path2),
                                         get_original_path(normalize_path(event.path)));
}

void HostView::add(const HostNode& node) {
    const auto [entry, first] = nodes_.try_emplace(node.path);
    if (first) {
        entry->second.first = node;
    } else {
        entry->second.latest = std::make_unique<HostNode>(node);
    }
    if (node.metadata && !node.by_guest)
        host_names_.try_emplace({node.metadata->dev, node.metadata->ino}, &entry->first);
}

void HostView::add(const HostContent& content) {
    contents_.insert_or_assign({content.identity.dev, content.identity.ino}, content);
}

void HostView::add(const WrittenFile& file) {
    written_.emplace_hint(written_.end(), file.path, WrittenVersion{file.mode, file.digest});
}

std::string HostView::get_original_path(const std::string& path) const {
    const auto first = original_paths_.find(path);
    return first != original_paths_.end() ? first->second : path;
}

bool HostView::existed_on_host(std::string_view path) const {
    const auto known = nodes_.find(path);
    return known != nodes_.end() && known->second.first.metadata && !known->second.first.by_guest;
}

const std::string* HostView::find_host_path(Inode inode) const {
    const auto name = host_names_.find(inode);
    return name == host_names_.end() ? nullptr : name->second;
}

std::optional<Sha256Digest> HostView::get_content_hash(const FileMetadata& facts) const {
    const auto known = contents_.find({facts.dev, facts.ino});
    if (known == contents_.end()) return std::nullopt;
    // A directory's hash excludes entries that the guest rebound, so guest changes do not invalidate it.
    if (!S_ISDIR(facts.mode) && known->second.identity != to_file_identity(facts)) return std::nullopt;
    return known->second.digest;
}

std::span<const std::string> HostView::get_entry_names(const FileMetadata& directory) const {
    const auto known = contents_.find({directory.dev, directory.ino});
    return known == contents_.end() ? std::span<const std::string>() : known->second.names;
}

PathResolution HostView::resolve_path(std::string_view path, LastLink last_link) const {
    if (const auto alias = aliases_.find(path); alias != aliases_.end()) {
        if (const std::string* name = find_host_path(alias->second)) path = *name;
    }
    PathResolution resolution;
    std::string moved_to;
    std::string moved_from;
    const auto original = [&](const std::string& name) {
        return !moved_to.empty() && is_within(name, moved_to) ? moved_from + name.substr(moved_to.size())
                                                              : name;
    };
    const auto look_up = [&](const std::string& name, bool /*last*/) -> const HostNode* {
        const auto known = nodes_.find(name);
        if (known == nodes_.end()) return nullptr;
        const HostNode& node = known->second.latest ? *known->second.latest : known->second.first;
        if (const std::string* first = node.by_guest && node.metadata
                                           ? find_host_path({node.metadata->dev, node.metadata->ino})
                                           : nullptr) {
            const bool stayed = known->second.first.metadata && !known->second.first.by_guest &&
                                known->second.first.metadata->ino == node.metadata->ino;
            moved_from = stayed ? name : *first;
            moved_to = name;
        }
        resolution.steps.push_back(node);
        resolution.steps.back().path = original(name);
        return &node;
    };
    resolution.end = original(walk_path(path, last_link, look_up));
    return resolution;
}

// A hard link reflects guest changes made through another path.
bool HostView::may_be_guest_modified(const HostNode& node) const {
    if (node.by_guest || !node.metadata || !S_ISREG(node.metadata->mode)) return node.by_guest;
    const std::string* first = find_host_path({node.metadata->dev, node.metadata->ino});
    return node.metadata->link_count > 1 && first != nullptr && *first != node.path &&
           written_.contains(*first);
}

std::optional<ObservedFile> HostView::get_file_state(const HostNode& node) const {
    if (!node.metadata) return std::nullopt;
    return ObservedFile{*node.metadata, get_content_hash(*node.metadata), node.target};
}

void add_listing_diff(HostFileChange& directory, const HostView& before, const HostView& after) {
    if (directory.change != FileChange::listing || !directory.before || !directory.after ||
        !directory.before->content || !directory.after->content)
        return;
    const std::span<const std::string> old_value = before.get_entry_names(directory.before->metadata);
    const std::span<const std::string> new_value = after.get_entry_names(directory.after->metadata);
    std::set_difference(new_value.begin(), new_value.end(), old_value.begin(), old_value.end(),
                        std::back_inserter(directory.added));
    std::set_difference(old_value.begin(), old_value.end(), new_value.begin(), new_value.end(),
                        std::back_inserter(directory.removed));
}

std::vector<HostFileChange> find_host_changes(const HostView& before, const HostView& after) {
    std::vector<HostFileChange> changes;
    for (const auto& [path, old_value] : before.nodes_) {
        const auto new_value = after.nodes_.find(path);
        if (new_value == after.nodes_.end() || before.may_be_guest_modified(old_value.first) ||
            after.may_be_guest_modified(new_value->second.first))
            continue;
        const std::optional<ObservedFile> old_state = before.get_file_state(old_value.first);
        const std::optional<ObservedFile> new_state = after.get_file_state(new_value->second.first);
        const std::optional<FileChange> change = classify_change(old_state, new_state);
        if (!change) continue;
        HostFileChange file{path, *change, old_state, new_state};
        add_listing_diff(file, before, after);
        // A listing excludes the entries that its own run rebound, which may differ between the runs.
        const auto is_guest_written = [&](const std::string& name) {
            const std::string entry = join_path(file.path, name);
            return before.written_.contains(entry) || after.written_.contains(entry);
        };
        const size_t explained =
            std::erase_if(file.added, is_guest_written) + std::erase_if(file.removed, is_guest_written);
        if (explained == 0 || !file.added.empty() || !file.removed.empty())
            changes.push_back(std::move(file));
    }
    std::ranges::sort(changes, {}, &HostFileChange::path);
    return changes;
}

}  // namespace reprise
