#include "detcore/stub/fs/deferred_name_changes.hpp"

namespace reprise::stub {
namespace {

bool defers_name_changes() { return get_settings().notifies_changes && get_settings().defers_reports; }

}  // namespace

DeferredNameChange::DeferredNameChange(const Path& path) {
    if (!defers_name_changes() || path.translation().kernel_object) return;
    const std::string_view full_path(path.name());
    const std::string_view name = full_path.substr(full_path.rfind('/') + 1);
    if (name.empty() || name.size() > NAME_MAX) return;
    PathString& parent_path = get_shared_state().upcall.path;
    parent_path.assign(full_path.substr(0, full_path.size() - name.size()));
    FileStatus host;
    if (stat_host_file(path.base(), parent_path.c_str(), AT_EMPTY_PATH, host) != 0) return;
    const Inode& directory = get_or_add_inode(host);
    if (!directory.has_known_name || !directory.guest_wrote) return;

    // Observers read the effect of a notified syscall from disk, so they must do so before it changes again.
    DeferredNameChanges& deferred = get_shared_state().deferred_name_changes;
    constexpr uint32_t max_records_per_syscall = 3;
    if (deferred.await_delivery_of > get_shared_state().ring.delivered ||
        deferred.records.size() + max_records_per_syscall > DeferredNameChanges::capacity)
        upcall(UpcallKind::drain_events);
    directory_ = get_shared_state().inodes.entries.get_slot(directory);
    name_ = name;
}

void DeferredNameChange::report(NameChange change, Inode& file) const {
    if (directory_ == 0) return;
    DeferredNameChanges::Record record{directory_, get_shared_state().inodes.entries.get_slot(file), change};
    record.name.assign(name_);
    get_shared_state().deferred_name_changes.records.push_back(record);
    file.has_known_name = change == NameChange::created_directory;
}

DirectoryEntryState get_entry_state(const Path& path) {
    if (!defers_name_changes()) return {};
    FileStatus host;
    const long result = stat_host_file(path.base(), path.name(), AT_SYMLINK_NOFOLLOW, host);
    if (result != 0 || !S_ISREG(host.stx_mode)) return {.is_absent = result == -ENOENT};
    Inode& inode = get_or_add_inode(host);
    return {.guest_file = inode.guest_created ? &inode : nullptr,
            .removal = host.stx_nlink > 1 ? NameChange::removed : NameChange::removed_last};
}

}  // namespace reprise::stub
