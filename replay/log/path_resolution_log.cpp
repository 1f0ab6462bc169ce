#include "replay/log/path_resolution_log.hpp"

#include <sys/stat.h>

#include <cerrno>

#include "base/files.hpp"
#include "replay/log/path_walk.hpp"

namespace reprise {
namespace {

bool resolves_a_path(PathUse use) {
    return use == PathUse::lookup || use == PathUse::read_link || use == PathUse::open ||
           use == PathUse::execute || use == PathUse::change_metadata || use == PathUse::rebind;
}

size_t hash_file_version(const FileMetadata& facts) {
    const bool host_sets_the_rest = !S_ISDIR(facts.mode) && !facts.written_by_guest;
    const std::array<uint64_t, 6> words{facts.ino,
                                        facts.mode,
                                        facts.uid,
                                        facts.gid,
                                        host_sets_the_rest ? facts.size : 0,
                                        host_sets_the_rest ? facts.mtime_nsec : 0};
    return PathHash()({reinterpret_cast<const char*>(words.data()), sizeof words});
}

}  // namespace

void PathResolutionLog::record(const Event& event) {
    if (!resolves_a_path(event.use) || event.kernel_object || !event.path.starts_with('/')) return;
    if (is_within(event.path, guest_tmpdir)) return;
    if (event.file ? event.file->created_by_guest : event.rebound)
        return record_parent_directory(event.path2.starts_with('/') ? event.path2 : event.path);
    if (event.source == Source::guest && event.result >= 0 && !event.file) return;
    const LookupChange lookup_change = update_lookup_result(event);
    if (lookup_change == LookupChange::none) return;

    const bool trusts_event = lookup_change == LookupChange::first_access && event.no_follow && event.file &&
                              event.use != PathUse::rebind && S_ISREG(event.file->mode);
    if (event.result == -EACCES || !walk_and_check(event.path, event, trusts_event)) {
        component_cache_.clear();
        walk_and_check(event.path, event);
    }
    if (event.result < 0 && event.path2.starts_with('/')) walk_and_check(event.path2, event);
}

// A guest-created file is not an input, but a symlink in its parent path is.
void PathResolutionLog::record_parent_directory(std::string_view path) {
    const std::string_view directory = path.substr(0, path.rfind('/') + 1);
    if (!is_within(directory, guest_tmpdir) && directories_.insert(PathHash()(directory)).second)
        walk_and_check(directory, {});
}

PathResolutionLog::LookupChange PathResolutionLog::update_lookup_result(const Event& event) {
    auto known = lookup_results_.find(event.path);
    const bool first = known == lookup_results_.end();
    if (first) known = lookup_results_.emplace(event.path, LookupResult{}).first;

    LookupResult& lookup = known->second;
    bool changed = false;
    const auto update = [&changed](auto& stored, auto current) {
        changed |= stored != 0 && stored != current;
        stored = current;
    };
    const int64_t error = is_path_missing(event) || event.result == -EACCES ? event.result : 0;
    changed = error != std::exchange(lookup.error, error);
    if (event.file)
        update(S_ISLNK(event.file->mode) ? lookup.link : lookup.file, hash_file_version(*event.file));
    if (event.use == PathUse::read_link && event.result >= 0) update(lookup.link_text, event.digest);
    return first ? LookupChange::first_access : changed ? LookupChange::different_result : LookupChange::none;
}

// Only the kernel can resolve a path in TMPDIR or /proc, so read the result from the descriptor.
void PathResolutionLog::record(const FirstAccess& first_access) {
    if (!is_within(first_access.path, guest_tmpdir) && !is_kernel_object(first_access.path)) return;
    const std::string name = try_read_link(get_self_fd_path(first_access.fd)).value_or("");
    if (!name.starts_with('/') || is_kernel_object(name)) return;
    lookup_results_.try_emplace(std::string(first_access.path));
    walk_and_check(name, {.file = first_access.metadata});
}

// Returns false if `path` resolves differently than it did for the guest: component_cache_ may be stale. With
// `trusts_event`, skips the lstat of the last component unless a symlink led to it.
bool PathResolutionLog::walk_and_check(std::string_view path, const Event& event, bool trusts_event) {
    HostNode node;
    bool ends_at_link = false;
    bool found = false;
    bool same_file = false;
    walk_path(path, LastLink::follow, [&](const std::string& name, bool last) -> const HostNode* {
        if (is_kernel_object(name)) return nullptr;
        if (const auto known = component_cache_.find(name); !last && known != component_cache_.end())
            return &known->second;
        node = trusts_event && name == path
                   ? HostNode{.path = name, .metadata = event.file, .by_guest = may_be_guest_modified(name)}
                   : stat_node(name);
        log_.write(node);
        if (!node.metadata) return &node;

        const bool is_link = S_ISLNK(node.metadata->mode);
        if (is_link || S_ISDIR(node.metadata->mode)) component_cache_.insert_or_assign(name, node);
        ends_at_link |= last && is_link;
        found |= last && !is_link;
        same_file |= event.file && event.file->ino == node.metadata->ino;
        return &node;
    });
    if (path.ends_with('.') || path == "/") return true;  // it has no last name to examine
    if (event.file) return same_file;
    return event.rebound || (is_path_missing(event) ? !found : found || ends_at_link || event.result < 0);
}

HostNode PathResolutionLog::stat_node(const std::string& path) const {
    HostNode node{.path = path, .by_guest = may_be_guest_modified(path)};
    struct stat status{};
    if (::lstat(path.c_str(), &status) != 0) {
        node.by_guest |= errno != ENOENT;  // other errors do not show that the host removed it
        return node;
    }
    const HostFileIdentity identity = identity_of(status);
    node.metadata = {identity.dev,       identity.ino,        identity.size,
                     identity.mtime_sec, identity.mtime_nsec, status.st_mode,
                     status.st_uid,      status.st_gid,       static_cast<uint32_t>(status.st_nlink)};
    if (S_ISLNK(status.st_mode)) node.target = try_read_link(path).value_or("");
    return node;
}

bool PathResolutionLog::may_be_guest_modified(std::string_view path) const {
    if (touched_.contains(PathHash()(path))) return true;
    if (moved_.empty()) return false;
    for (size_t end = path.size(); (end = path.rfind('/', end - 1)) > 0;) {
        if (moved_.contains(PathHash()(path.substr(0, end)))) return true;
    }
    return false;
}

void PathResolutionLog::record(const PendingChange& change) {
    using Kind = PendingChange::Kind;
    const bool renames = change.kind == Kind::rename || change.kind == Kind::exchange;
    for (const std::string* path : {&change.path, &change.path2}) {
        if (!path->starts_with('/') || is_kernel_object(*path)) continue;
        record_modification(*path, renames);
        if ((renames || change.kind == Kind::remove) && component_cache_.contains(*path))
            component_cache_.clear();
    }
}

// The path did not exist before, or the guest could not have created it.
void PathResolutionLog::record(const DeferredChange& change) {
    const size_t hash = PathHash()(change.path);
    if (touched_.contains(hash)) return;
    log_.write(HostNode{.path = change.path, .by_guest = may_be_guest_modified(change.path)});
    touched_.insert(hash);
}

// Last chance to log the host's file at `path`. Its inode identifies it after any rename.
void PathResolutionLog::record_modification(const std::string& path, bool moves) {
    const size_t hash = PathHash()(path);
    if (!touched_.contains(hash)) {
        if (const HostNode node = stat_node(path); node.metadata) log_.write(node);
        touched_.insert(hash);
    }
    if (moves) moved_.insert(hash);
}

void PathResolutionLog::finish(const HostInputTracker& watch) {
    for (const auto& [path, lookup] : lookup_results_) {
        std::optional<OpenedInput> seen = watch.find_first_open(path);
        if (seen && seen->input.content)
            log_.write(
                HostContent{to_file_identity(seen->facts), *seen->input.content, std::move(seen->names)});
    }
}

}  // namespace reprise
