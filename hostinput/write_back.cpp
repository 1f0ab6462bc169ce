#include "hostinput/write_back.hpp"

#include <cstdio>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/files_in_use.hpp"
#include "base/kept_files.hpp"
#include "base/paths.hpp"
#include "hostinput/tree_copy.hpp"

namespace reprise {
namespace {

constexpr std::string_view in_use_reason = "another process has it open, mapped or locked";

std::optional<struct stat> lstat_if_present(const std::string& path) {
    struct stat status{};
    if (::lstat(path.c_str(), &status) == 0) return status;
    if (errno != ENOENT && errno != ENOTDIR) fail_errno("cannot stat {}", path);
    return std::nullopt;
}

bool is_present_directory(const std::optional<struct stat>& status) {
    return status && S_ISDIR(status->st_mode);
}

// Each `name` is a path relative to the origin or the copy.
class SnapshotMerge {
public:
    explicit SnapshotMerge(const WriteBackRequest& request)
        : request_(request), entries_(request.manifest.entries) {}

    WriteBackResult run() && {
        try_merge("");
        if (!failures_.empty()) back_up_copy();
        return std::move(result_);
    }

private:
    using Entry = SnapshotManifest::Entry;

    std::string get_original_path(const std::string& name) const { return request_.manifest.origin + name; }
    std::string get_copy_path(const std::string& name) const { return request_.copy + name; }

    void try_merge(const std::string& name) {
        try {
            merge(name);
        } catch (const Error& error) {
            failures_.emplace(name, error.what());
        }
    }

    void merge(const std::string& name) {
        const auto found = entries_.find(name);
        const Entry* old_entry = found != entries_.end() ? &found->second : nullptr;
        const bool was_directory = old_entry != nullptr && S_ISDIR(old_entry->fingerprint.mode);
        const std::optional<struct stat> now = lstat_if_present(get_copy_path(name));
        const bool is_directory = is_present_directory(now);
        if (is_directory &&
            (was_directory || is_present_directory(lstat_if_present(get_original_path(name)))))
            return merge_directory(
                name, was_directory && old_entry->fingerprint.mode != now->st_mode ? now->st_mode : 0);
        if (now && old_entry != nullptr && is_unchanged(name, *now, *old_entry)) return;
        if (old_entry != nullptr && (!now || is_directory != was_directory))
            remove_original(name, *old_entry);
        if (now) replace_original(name, old_entry);
    }

    bool is_unchanged(const std::string& name, const struct stat& now, const Entry& old_entry) const {
        return now.st_mode == old_entry.fingerprint.mode &&
               (version_of(now) == old_entry.copy_version ||
                FileFingerprint::from_path(get_copy_path(name)) == old_entry.fingerprint);
    }

    // The names that the directory had in the snapshot.
    std::vector<std::string> list_manifest_children(const std::string& directory) const {
        const std::string prefix = directory + '/';
        std::vector<std::string> names;
        for (auto entry = entries_.lower_bound(prefix);
             entry != entries_.end() && entry->first.starts_with(prefix); ++entry)
            if (entry->first.find('/', prefix.size()) == std::string::npos) names.push_back(entry->first);
        return names;
    }

    void merge_directory(const std::string& directory, mode_t new_mode) {
        const auto listing = try_list_directory(get_copy_path(directory));
        if (!listing) fail_errno("cannot list {}", get_copy_path(directory));
        for (const std::string& name : list_manifest_children(directory)) try_merge(name);
        for (const std::string& last : *listing)
            if (const std::string name = join_path(directory, last); !entries_.contains(name))
                try_merge(name);
        if (new_mode != 0 && ::chmod(get_original_path(directory).c_str(), new_mode & ALLPERMS) != 0)
            fail_errno("cannot change its mode");
    }

    // Such a process would go on using an unlinked file, and its later writes would be lost. The scan is made
    // once, at the first change.
    bool is_in_use(const std::string& path) {
        if (!files_in_use_) {
            std::set<InodeKey> originals;
            for (const auto& [name, entry] : entries_)
                if (struct stat status{}; ::lstat(get_original_path(name).c_str(), &status) == 0)
                    originals.insert(get_inode_key(status));
            files_in_use_ = find_files_in_use(originals);
        }
        const std::optional<struct stat> status = lstat_if_present(path);
        return status && files_in_use_->contains(get_inode_key(*status));
    }

    void remove_original(const std::string& name, const Entry& old_entry) {
        const std::string path = get_original_path(name);
        const auto report_not_removed = [&](std::string_view reason) {
            result_.notes.push_back(
                fmt::format("{} was removed from its snapshot, but is kept on the host: {}", path, reason));
        };
        const std::optional<struct stat> status = lstat_if_present(path);
        if (!status) return;
        if (request_.removals == RemovalPolicy::skip)
            return report_not_removed("removals are not repeated after a kill");
        const bool is_directory = S_ISDIR(old_entry.fingerprint.mode) && S_ISDIR(status->st_mode);
        if (!is_directory && FileFingerprint::from_path(path) != old_entry.fingerprint)
            return report_not_removed("the host has changed it");
        if (!is_directory && is_in_use(path)) return report_not_removed(in_use_reason);
        if (is_directory)
            for (const std::string& child : list_manifest_children(name))
                remove_original(child, entries_.at(child));
        if (std::remove(path.c_str()) != 0) return report_not_removed(std::strerror(errno));
        result_.changed_origin = true;
    }

    void replace_original(const std::string& name, const Entry* old_entry) {
        const std::string path = get_original_path(name);
        if (const auto new_fingerprint = FileFingerprint::from_path(get_copy_path(name));
            new_fingerprint && new_fingerprint == FileFingerprint::from_path(path))
            return;
        const std::string sibling_path = path + request_.suffix;
        remove_tree(sibling_path);  // half of it may be there from before a kill
        try {
            copy_tree(get_copy_path(name), sibling_path);
        } catch (const Error&) {
            remove_tree(sibling_path);
            throw;
        }
        result_.changed_origin = true;
        const bool is_free =
            !lstat_if_present(path) ||
            (old_entry != nullptr && FileFingerprint::from_path(path) == old_entry->fingerprint);
        if (is_free && old_entry != nullptr && is_in_use(path)) {
            result_.notes.push_back(fmt::format("{} was not written back: {}; the command's version is {}",
                                                path, in_use_reason, sibling_path));
        } else if (!is_free || ::rename(sibling_path.c_str(), path.c_str()) != 0) {
            result_.notes.push_back(
                fmt::format("{} keeps the host's version; the command's version is {}", path, sibling_path));
        }
    }

    void back_up_copy() {
        const std::string backup_path = make_backup_path(request_.manifest.origin);
        // Moving a directory takes the right to write to it.
        if (is_present_directory(lstat_if_present(request_.copy))) ::chmod(request_.copy.c_str(), S_IRWXU);
        if (::rename(request_.copy.c_str(), backup_path.c_str()) != 0)
            fail_errno("cannot move it to {}", backup_path);
        for (const auto& [name, cause] : failures_)
            result_.notes.push_back(fmt::format("{} was not written back: {}; the command's version is {}{}",
                                                get_original_path(name), cause, backup_path, name));
    }

    const WriteBackRequest& request_;
    const std::map<std::string, Entry>& entries_;
    std::map<std::string, std::string> failures_;  // causes by name
    std::optional<std::set<InodeKey>> files_in_use_;
    WriteBackResult result_;
};

}  // namespace

WriteBackResult write_back(const WriteBackRequest& request) { return SnapshotMerge(request).run(); }

}  // namespace reprise
