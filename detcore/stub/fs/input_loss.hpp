// Reports that the guest is about to destroy a host file that it has read. See
// detcore/fs/tmpdir_retention.hpp.
#pragma once

#include "detcore/stub/fs/path.hpp"
#include "detcore/stub/record/recorded_results.hpp"

namespace reprise::stub {

// `kind` is input_removed or input_overwritten.
inline void report_input_loss(UpcallKind kind, const Path& path, const Inode& inode) {
    if (inode.opened_to_read && !inode.guest_created && !is_replaying())
        send_diagnostic(kind, path.get_absolute());
}

// For a name that is about to be removed or replaced.
inline void report_input_loss(UpcallKind kind, const Path& path) {
    FileStatus host;
    if (is_replaying() ||
        unrecorded_syscall(SYS_statx, path.base(), path.name(), AT_SYMLINK_NOFOLLOW, STATX_INO | STATX_TYPE,
                           &host) != 0 ||
        !S_ISREG(host.stx_mode))
        return;
    if (const Inode* inode = find_known_inode(get_shared_state().inodes, get_device(host), host.stx_ino))
        report_input_loss(kind, path, *inode);
}

}  // namespace reprise::stub
