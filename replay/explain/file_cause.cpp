#include "replay/explain/file_cause.hpp"

#include <sys/stat.h>

#include <algorithm>
#include "replay/explain/syscall_groups.hpp"

namespace reprise {
namespace {

bool is_symlink_event(const Event& event) { return event.file && S_ISLNK(event.file->mode); }
bool was_denied(const Event& event) { return event.result == -EACCES || event.result == -EPERM; }

std::optional<ObservedFile> get_node_state(const HostNode* node) {
    if (node == nullptr || !node->metadata) return std::nullopt;
    return ObservedFile{.metadata = *node->metadata, .target = node->target};
}

// The same syscall in both runs, and how its path resolved in each.
class SyscallPair {
public:
    SyscallPair(const EventContext& left, const EventContext& right)
        : left_(left.event), right_(right.event) {
        const bool stops_at_link = left_.use == PathUse::read_link || left_.use == PathUse::rebind ||
                                   is_symlink_event(left_) || is_symlink_event(right_);
        const auto follow = [&](std::string_view path) {
            const LastLink last_link = stops_at_link ? LastLink::keep : LastLink::follow;
            guest_path_ = path;
            left_resolution_ = left.host.resolve_path(path, last_link);
            right_resolution_ = right.host.resolve_path(path, last_link);
        };
        follow(right_.result < 0 ? right_.path : left_.path);
        if (!left_.path2.empty() && !failed_at_old_name()) follow(left_.path2);
    }

    // Finds a symlink component that resolved to different files in the two runs.
    std::optional<HostFileChange> find_symlink_change() const {
        if (left_resolution_.end == right_resolution_.end) return std::nullopt;
        const auto [before, after] = find_first_mismatch([](const HostNode& one, const HostNode& other) {
            return one.target != other.target || !one.metadata != !other.metadata;
        });
        if (before == nullptr || before->target == after->target) return std::nullopt;
        if (!before->metadata || !after->metadata)
            return make_change(*before, *after,
                               before->metadata ? FileChange::vanished : FileChange::appeared);
        return make_change(*before, *after, FileChange::link);
    }

    std::optional<HostFileChange> find_existence_change() const {
        const bool creates = differs_in_error(EEXIST) && !is_path_missing(left_) && !is_path_missing(right_);
        const auto present = [creates](const Event& event) {
            return creates ? event.result == -EEXIST : !is_path_missing(event);
        };
        if (present(left_) == present(right_)) return std::nullopt;
        const bool vanished = present(left_);
        const PathResolution& found = vanished ? left_resolution_ : right_resolution_;
        const PathResolution& lost = vanished ? right_resolution_ : left_resolution_;

        HostFileChange file =
            make_target_change(vanished ? FileChange::vanished : FileChange::appeared, found.end);
        (vanished ? file.after : file.before).reset();
        if (creates || lost.steps.empty() || lost.get_final_node() != nullptr) return file;
        const HostNode& gap = lost.steps.back();
        if (gap.metadata && S_ISDIR(gap.metadata->mode)) return file;

        // A syscall that creates its file needs only the parent directory to exist.
        const Event& success = vanished ? left_ : right_;
        const bool created_file =
            success.file ? success.file->created_by_guest : success.rebound && !file.before && !file.after;
        if (!created_file) {
            file.directory = gap.path;
            return file;
        }
        return HostFileChange{
            .path = gap.path, .change = file.change, .guest_path = std::string(guest_path_)};
    }

    std::optional<HostFileChange> find_permission_change() const {
        if (was_denied(left_) == was_denied(right_)) return std::nullopt;
        const auto [before, after] = find_first_mismatch([](const HostNode& one, const HostNode& other) {
            return one.metadata && other.metadata && !has_same_access(*one.metadata, *other.metadata);
        });
        return before == nullptr ? make_target_change(FileChange::metadata)
                                 : make_change(*before, *after, FileChange::metadata);
    }

    std::optional<FileCandidate> find_result_change() const {
        if (differs_in_error(ENOTEMPTY)) return {{make_target_change(FileChange::listing)}};
        if (differs_in_error(ENOEXEC)) return {{make_target_change(FileChange::content)}};
        if (differs_in_error(ELOOP)) return {{make_target_change(FileChange::link)}};
        if (differs_in_error(ENOTDIR)) {
            const auto [before, after] = find_first_mismatch([](const HostNode& one, const HostNode& other) {
                return one.metadata && other.metadata &&
                       S_ISDIR(one.metadata->mode) != S_ISDIR(other.metadata->mode);
            });
            if (before != nullptr) return {{make_change(*before, *after, FileChange::metadata)}};
        }
        if (differs_in_error(EISDIR) || is_xattr_syscall(left_.call))
            return {{make_target_change(FileChange::metadata)}};
        switch (left_.use) {
            case PathUse::read:
            case PathUse::map: return {{make_target_change(FileChange::content)}};
            case PathUse::execute:
                if (left_.call != call_image) return std::nullopt;
                return {{make_target_change(FileChange::content)}};
            case PathUse::list: return {{make_target_change(FileChange::listing)}};
            case PathUse::read_link: return {{make_target_change(FileChange::link)}};
            case PathUse::lookup:
            case PathUse::query_metadata: return find_stat_change();
            default: return std::nullopt;
        }
    }

    HostFileChange make_target_change(FileChange change) const {
        return make_target_change(change, right_resolution_.end);
    }

private:
    std::optional<FileCandidate> find_stat_change() const {
        if (!left_.file || !right_.file) {
            if (left_.source != Source::host_file) return std::nullopt;
            const bool found_another_end =
                left_.use == PathUse::query_metadata && left_.result != right_.result;
            if (found_another_end) return {{make_target_change(FileChange::content)}};
            return FileCandidate{make_target_change(FileChange::metadata), false};
        }
        const FileMetadata& before = *left_.file;
        const FileMetadata& after = *right_.file;
        if (S_ISLNK(before.mode) != S_ISLNK(after.mode) || (S_ISLNK(after.mode) && before.size != after.size))
            return {{make_target_change(FileChange::link)}};
        if (S_ISREG(before.mode) && S_ISREG(after.mode) && before.size != after.size)
            return {{make_target_change(FileChange::content)}};
        if (!has_same_access(before, after) ||
            (!S_ISDIR(after.mode) && before.link_count != after.link_count))
            return {{make_target_change(FileChange::metadata)}};
        if (after.created_by_guest) return std::nullopt;
        return FileCandidate{make_target_change(FileChange::metadata), false};
    }

    bool differs_in_error(int error) const { return (left_.result == -error) != (right_.result == -error); }

    // Whether a rename or link failed on its source path.
    bool failed_at_old_name() const {
        const PathResolution& failed = left_.result < 0 ? left_resolution_ : right_resolution_;
        return (is_path_missing(left_) || is_path_missing(right_)) &&
               !get_node_state(failed.get_final_node());
    }

    template <typename Differ>
    std::pair<const HostNode*, const HostNode*> find_first_mismatch(Differ differ) const {
        const auto [before, after] =
            std::ranges::mismatch(left_resolution_.steps, right_resolution_.steps, std::not_fn(differ));
        if (before == left_resolution_.steps.end() || after == right_resolution_.steps.end()) return {};
        return {&*before, &*after};
    }

    HostFileChange make_change(const HostNode& before, const HostNode& after, FileChange change) const {
        return add_guest_path({after.path, change, get_node_state(&before), get_node_state(&after)});
    }

    // Prefer the metadata returned to the guest over what the path resolution log recorded slightly later.
    HostFileChange make_target_change(FileChange change, const std::string& path) const {
        const auto state = [](const Event& event, const PathResolution& route) {
            std::optional<ObservedFile> surveyed = get_node_state(route.get_final_node());
            if (!event.file) return surveyed;
            return std::optional(
                ObservedFile{.metadata = *event.file, .target = surveyed ? surveyed->target : ""});
        };
        return add_guest_path(
            {path, change, state(left_, left_resolution_), state(right_, right_resolution_)});
    }

    HostFileChange add_guest_path(HostFileChange file) const {
        if (normalize_path(guest_path_) != file.path) file.guest_path = guest_path_;
        return file;
    }

    const Event& left_;
    const Event& right_;
    std::string_view guest_path_;
    PathResolution left_resolution_;
    PathResolution right_resolution_;
};

}  // namespace

std::optional<FileCandidate> find_changed_file(const EventContext& left, const EventContext& right) {
    if (!left.event.path.starts_with('/') || is_kernel_object_in_both(left.event, right.event))
        return std::nullopt;
    const SyscallPair calls(left, right);
    std::optional<FileCandidate> candidate;
    if (auto file = calls.find_existence_change()) {
        candidate = {std::move(*file)};
    } else if (auto denied = calls.find_permission_change()) {
        candidate = {std::move(*denied)};
    } else {
        candidate = calls.find_result_change();
    }
    if (auto link = candidate ? calls.find_symlink_change() : std::nullopt)
        return FileCandidate{std::move(*link)};
    return candidate;
}

HostFileChange find_mtime_change(const EventContext& left, const EventContext& right) {
    const SyscallPair calls(left, right);
    return calls.find_symlink_change().value_or(calls.make_target_change(FileChange::metadata));
}

void add_hashes(HostFileChange& file, const HostView& left, const HostView& right) {
    if (file.before) file.before->content = left.get_content_hash(file.before->metadata);
    if (file.after) file.after->content = right.get_content_hash(file.after->metadata);
    if (!file.before || !file.after || !file.before->content || !file.after->content) return;
    if (file.before->content != file.after->content) {
        // A mode or mtime change together with new content counts as a content change.
        if (file.change == FileChange::metadata && S_ISREG(file.after->metadata.mode))
            file.change = FileChange::content;
    } else if (file.change == FileChange::content || file.change == FileChange::listing) {
        // The file changed after it was hashed and was then reverted: the hashes are not of what the guest
        // read.
        file.before->content.reset();
        file.after->content.reset();
    }
    add_listing_diff(file, left, right);
}

}  // namespace reprise
