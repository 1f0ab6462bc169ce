// Calls that add, move and remove names.
#include <linux/fs.h>

#include "detcore/stub/fs/deferred_name_changes.hpp"
#include "detcore/stub/fs/input_loss.hpp"
#include "detcore/stub/record/recorded_results.hpp"

namespace reprise::stub {
namespace {

long complete_creation(Path& path, long result, const DeferredNameChange& deferred = {}) {
    check_result(result);
    path.mark_binding_changed();
    if (FileStatus host; path.get_status(host) == 0) {
        Inode& inode = get_or_add_inode(host);
        mark_created(get_shared_state(), inode);
        deferred.report(NameChange::created_directory, inode);
    }
    return 0;
}

// Its link count or its name is different now.
void mark_path_changed(Path& path) {
    if (FileStatus host; path.get_status(host) == 0) mark_changed(get_shared_state(), get_or_add_inode(host));
}

bool is_directory_move_into_tmpdir(Path& from, const Path& to) {
    FileStatus host;
    return is_within(to.get_absolute(), guest_tmpdir) && !is_within(from.get_absolute(), guest_tmpdir) &&
           from.get_status(host) == 0 && S_ISDIR(host.stx_mode);
}

// For a syscall that removes or replaces `victim`. A directory that looks empty may hold Reprise's report
// files.
template <typename Call>
void remove_with_retry(const Path& victim, Call call) {
    const long result = call();
    if (result == -ENOTEMPTY) send_diagnostic(UpcallKind::directory_not_empty, victim.get_absolute());
    check_result(result == -ENOTEMPTY ? call() : result);
}

void rename_on_host(const Path& from, const Path& to, unsigned flags) {
    if (get_settings().repeats_rename_errors) check_result(upcall(UpcallKind::find_rename_error));
    remove_with_retry(to, [&] {
        const long result =
            host_syscall(SYS_renameat2, from.base(), from.name(), to.base(), to.name(), flags);
        if (result == -EXDEV && !is_replaying()) {
            get_shared_state().upcall.path.assign(from.name());
            upcall(UpcallKind::log_rename_error, {to_word(from.base())});
        }
        return result;
    });
}

// Returns false, with no effect, if observers must be notified first.
bool try_deferred_rename(const Path& from, const Path& to, unsigned flags) {
    Inode* moved = (flags & RENAME_WHITEOUT) == 0 ? get_entry_state(from).guest_file : nullptr;
    const DirectoryEntryState victim = moved != nullptr ? get_entry_state(to) : DirectoryEntryState{};
    if (!victim.is_absent && (victim.guest_file == nullptr || victim.guest_file == moved)) return false;
    const DeferredNameChange old_name(from);
    const DeferredNameChange new_name(to);
    if (!old_name || !new_name) return false;
    rename_on_host(from, to, flags);
    if (!victim.is_absent) new_name.report(victim.removal, *victim.guest_file);
    old_name.report(NameChange::removed, *moved);
    new_name.report(NameChange::added, *moved);
    return true;
}

}  // namespace

long sys_mkdirat(Fd base, PathName name, Mode mode) {
    Path path(base, name, Path::no_follow);
    const DeferredNameChange deferred(path);
    if (!deferred) path.notify_before_change(ChangeKind::create);
    return complete_creation(path, host_syscall(SYS_mkdirat, path.base(), path.name(), mode), deferred);
}

long sys_mknodat(Fd base, PathName name, Mode mode, unsigned device) {
    Path path(base, name, Path::no_follow);
    path.notify_before_change(ChangeKind::create);
    return complete_creation(path, host_syscall(SYS_mknodat, path.base(), path.name(), mode, device));
}

long sys_symlinkat(const void* target, Fd base, PathName name) {
    const std::string_view text(static_cast<const char*>(target));
    add_to_digest(text);
    Path path(base, name, Path::no_follow);
    PathString host_target;
    if (!host_target.assign(text)) return -ENAMETOOLONG;
    if (is_within(text, guest_tmpdir)) host_target.overwrite_prefix(get_settings().host_tmpdir.view());
    // The kernel cannot resolve a symlink to a guest's /proc directory.
    if (text.contains("/proc/") || text == "/proc") get_shared_state().settings.translates_all = true;
    path.notify_before_change(ChangeKind::create);
    get_shared_state().inodes.generation++;
    return complete_creation(path,
                             host_syscall(SYS_symlinkat, host_target.c_str(), path.base(), path.name()));
}

long sys_linkat(Fd old_base, PathName old_name, Fd base, PathName name, unsigned flags) {
    const unsigned following = (flags & AT_SYMLINK_FOLLOW) != 0 ? Path::follow : Path::no_follow;
    const Path from(old_base, old_name, following | (flags & Path::may_be_empty));
    Path to(base, name, Path::no_follow | Path::second);
    Inode* guest_file = get_entry_state(from).guest_file;
    const DeferredNameChange deferred = guest_file != nullptr ? DeferredNameChange(to) : DeferredNameChange();
    if (!deferred) from.notify_before_change(ChangeKind::link, to);
    check_result(host_syscall(SYS_linkat, from.base(), from.name(), to.base(), to.name(), flags));
    if (deferred) deferred.report(NameChange::added, *guest_file);
    get_shared_state().inodes.generation++;
    to.mark_binding_changed();
    mark_path_changed(to);
    return 0;
}

long sys_unlinkat(Fd base, PathName name, unsigned flags) {
    const Path path(base, name, Path::no_follow);
    const DirectoryEntryState victim = get_entry_state(path);
    const DeferredNameChange deferred =
        victim.guest_file != nullptr ? DeferredNameChange(path) : DeferredNameChange();
    if (!deferred) path.notify_before_change(ChangeKind::remove);
    if (!deferred && (flags & AT_REMOVEDIR) == 0) report_input_loss(UpcallKind::input_removed, path);
    remove_with_retry(path, [&] { return host_syscall(SYS_unlinkat, path.base(), path.name(), flags); });
    if (deferred) deferred.report(victim.removal, *victim.guest_file);
    path.mark_binding_changed();
    return 0;
}

long sys_renameat2(Fd old_base, PathName old_name, Fd base, PathName name, unsigned flags) {
    Path from(old_base, old_name, Path::no_follow);
    Path to(base, name, Path::no_follow | Path::second);
    const bool exchanges = (flags & RENAME_EXCHANGE) != 0;
    // The journal cannot undo an exchange of that kind.
    if ((exchanges || !is_corrected(Correction::directory_moves_to_tmpdir)) &&
        (is_directory_move_into_tmpdir(from, to) || (exchanges && is_directory_move_into_tmpdir(to, from))))
        return -EXDEV;
    if (exchanges || !try_deferred_rename(from, to, flags)) {
        // The journal would save a target that stays, and the guest could see that in its link count.
        FileStatus target;
        const bool will_fail = (flags & RENAME_NOREPLACE) != 0 && to.get_status(target) == 0;
        if (!will_fail) from.notify_before_change(exchanges ? ChangeKind::exchange : ChangeKind::rename, to);
        if (!exchanges && (flags & RENAME_NOREPLACE) == 0)
            report_input_loss(UpcallKind::input_overwritten, to);
        rename_on_host(from, to, flags);
    }
    get_shared_state().inodes.generation++;
    from.mark_binding_changed();
    to.mark_binding_changed();
    mark_path_changed(to);
    return 0;
}

long sys_mkdir(PathName name, Mode mode) { return sys_mkdirat(Fd::cwd, name, mode); }
long sys_mknod(PathName name, Mode mode, unsigned device) { return sys_mknodat(Fd::cwd, name, mode, device); }
long sys_symlink(const void* target, PathName name) { return sys_symlinkat(target, Fd::cwd, name); }
long sys_link(PathName from, PathName to) { return sys_linkat(Fd::cwd, from, Fd::cwd, to, 0); }
long sys_unlink(PathName name) { return sys_unlinkat(Fd::cwd, name, 0); }
long sys_rmdir(PathName name) { return sys_unlinkat(Fd::cwd, name, AT_REMOVEDIR); }
long sys_rename(PathName from, PathName to) { return sys_renameat2(Fd::cwd, from, Fd::cwd, to, 0); }
long sys_renameat(Fd old_base, PathName from, Fd base, PathName to) {
    return sys_renameat2(old_base, from, base, to, 0);
}

}  // namespace reprise::stub
