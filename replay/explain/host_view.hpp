// The host file system as recorded in one run's log, up to the last record read.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "hostinput/rules.hpp"
#include "replay/explain/comparison.hpp"
#include "replay/log/path_walk.hpp"
#include "replay/undo/written_files.hpp"

namespace reprise {

// The nodes that a path resolved through, as far as the log records them.
struct PathResolution {
    std::vector<HostNode> steps;
    std::string end;

    // The node at `end`, or null if resolution did not reach it.
    const HostNode* get_final_node() const;
};

class HostView {
public:
    void add(const Event& event);
    void add(const HostNode& node);
    void add(const HostContent& content);
    void add(const WrittenFile& file);

    // Resolves `path`. Paths that the guest renamed are mapped back to the original host paths.
    PathResolution resolve_path(std::string_view path, LastLink last_link) const;

    // Returns `path` as it was before any guest renames.
    std::string get_original_path(const std::string& path) const;

    // Whether `path` existed on the host before the guest modified it.
    bool existed_on_host(std::string_view path) const;

    // These come at the end of a log.
    std::optional<Sha256Digest> get_content_hash(const FileMetadata& facts) const;
    std::span<const std::string> get_entry_names(const FileMetadata& directory) const;
    const WrittenState& get_written_state() const { return written_; }

    // Returns the differences, sorted by path, between files that both runs accessed, in their state before
    // any guest change.
    friend std::vector<HostFileChange> find_host_changes(const HostView& before, const HostView& after);

private:
    struct NodeVersions {
        HostNode first;
        std::unique_ptr<HostNode> latest;  // if there was more than one
    };
    using Inode = std::pair<uint64_t, uint64_t>;

    // The path at which `inode` was first accessed.
    const std::string* find_host_path(Inode inode) const;
    bool may_be_guest_modified(const HostNode& node) const;
    std::optional<ObservedFile> get_file_state(const HostNode& node) const;

    std::unordered_map<std::string, NodeVersions, PathHash, std::equal_to<>> nodes_;
    std::map<Inode, const std::string*> host_names_;
    // the inode that each path in TMPDIR or /proc last resolved to
    std::map<std::string, Inode, std::less<>> aliases_;
    std::unordered_map<std::string, std::string> original_paths_;
    std::map<Inode, HostContent> contents_;
    WrittenState written_;
};

// Fills in the added and removed entries. Call after both logs have been read to the end.
void add_listing_diff(HostFileChange& directory, const HostView& before, const HostView& after);

bool has_same_access(const FileMetadata& one, const FileMetadata& other);
bool has_same_mtime(const FileMetadata& one, const FileMetadata& other);

}  // namespace reprise
