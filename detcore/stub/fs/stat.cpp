// The stat family: the host's result, without the values that vary between runs.
#include <linux/magic.h>

#include "detcore/abi/mount_table.hpp"
#include "detcore/abi/resource_usage.hpp"
#include "detcore/abi/terminal_devices.hpp"
#include "detcore/stub/fs/path.hpp"

namespace reprise::stub {
namespace {

constexpr uint32_t block_size = 4096;

// The guest-visible metadata of a file: `stat` plus what only statx reports.
struct GuestStat : ::stat {
    timespec birth;
    size_t mount_id;
    bool is_mount_root;
};

bool reports_mounts() {
    return static_cast<uint32_t>(get_frame().rax) == SYS_statx && is_corrected(Correction::mount_ids);
}

timespec as_timespec(Timestamp time) { return {time.sec, time.nsec}; }
statx_timestamp to_statx(timespec time) { return {time.tv_sec, static_cast<uint32_t>(time.tv_nsec), 0}; }

uint32_t get_major(dev_t device) { return static_cast<uint32_t>((device >> 8 & 0xfff) | device >> 44 << 12); }
uint32_t get_minor(dev_t device) { return (device & 0xff) | (device >> 12 & 0xffffff00); }

// Fills in all but the birth time.
void to_statx(const struct stat& from, FileStatus& to) {
    to.stx_blksize = static_cast<uint32_t>(from.st_blksize);
    to.stx_nlink = static_cast<uint32_t>(from.st_nlink);
    to.stx_uid = from.st_uid;
    to.stx_gid = from.st_gid;
    to.stx_mode = static_cast<uint16_t>(from.st_mode);
    to.stx_ino = from.st_ino;
    to.stx_size = to_word(from.st_size);
    to.stx_blocks = to_word(from.st_blocks);
    to.stx_atime = to_statx(from.st_atim);
    to.stx_ctime = to_statx(from.st_ctim);
    to.stx_mtime = to_statx(from.st_mtim);
    to.stx_rdev_major = get_major(from.st_rdev);
    to.stx_rdev_minor = get_minor(from.st_rdev);
    to.stx_dev_major = get_major(from.st_dev);
    to.stx_dev_minor = get_minor(from.st_dev);
}

void set_times(GuestStat& guest_stat, const FileStatus& host, const Inode& inode, bool is_kernel_object) {
    const auto to_guest_time = [](VirtualTime time) { return to_timestamp(get_settings(), time); };
    Timestamp mtime{host.stx_mtime.tv_sec, host.stx_mtime.tv_nsec};
    if (inode.has_mtime) {
        mtime = inode.mtime;
    } else if (is_kernel_object ||
               (get_settings().clamps_mtimes && mtime > to_guest_time(VirtualTime::start))) {
        mtime = to_guest_time(VirtualTime::start);
    } else {
        get_current_event().saw_host_mtime = true;
    }
    guest_stat.st_mtim = as_timespec(mtime);
    guest_stat.st_atim = as_timespec(inode.has_atime ? inode.atime : mtime);
    guest_stat.st_ctim = as_timespec(inode.has_changed ? to_guest_time(inode.changed) : mtime);
    guest_stat.birth = as_timespec(inode.guest_created ? to_guest_time(inode.created) : mtime);
}

// See RunResult::max_observed_file_time. No virtual time of an inode is later than its last change.
void track_observed_time(const FileStatus& host, const Inode& inode, std::string_view path) {
    VirtualTime& max_time = get_shared_state().max_observed_file_time;
    if (!inode.has_changed || inode.changed <= max_time) return;
    const bool is_temporary = host.stx_nlink == 0 || is_within(path, guest_tmpdir) ||
                              is_within(path, get_settings().host_tmpdir.view());
    if (!is_temporary) max_time = inode.changed;
}

// How the tracer reaches a file: `name`, which may be empty, relative to `base`.
struct FileLocation {
    Fd base;
    const char* name;
};

// The host's count depends on the file system and on writeback.
off_t count_blocks(const FileStatus& host, off_t size, FileLocation location) {
    if (S_ISLNK(host.stx_mode)) return 0;
    if (may_have_holes(host)) {
        get_shared_state().upcall.path.assign(location.name);
        if (const long data_size = upcall(UpcallKind::count_data_bytes, {to_word(location.base)});
            data_size >= 0)
            size = data_size;
    }
    return (size + block_size - 1) / block_size * (block_size / 512);
}

GuestStat make_guest_stat(const FileStatus& host, Inode& inode, std::string_view path, FileLocation location,
                          nlink_t directory_link_count = 1) {
    // A directory's size and link count follow from its history and from others' work in it.
    const bool is_directory = S_ISDIR(host.stx_mode);
    const off_t size = is_directory ? block_size : static_cast<off_t>(host.stx_size);
    GuestStat guest_stat{{
        .st_dev = make_device_number(0, get_device_minor(get_shared_state(), get_device(host))),
        .st_ino = assign_inode_number(get_shared_state(), inode, path),
        .st_nlink = is_directory ? directory_link_count : host.stx_nlink - inode.hidden_links,
        .st_mode = host.stx_mode,
        .st_uid = host.stx_uid,
        .st_gid = host.stx_gid,
        .st_rdev = make_device_number(host.stx_rdev_major, host.stx_rdev_minor),
        .st_size = size,
        .st_blksize = block_size,
        .st_blocks = count_blocks(host, size, location),
    }};
    add_to_digest(&guest_stat, offsetof(struct stat, st_atim));

    const bool has_times =
        S_ISREG(host.stx_mode) || is_directory || S_ISLNK(host.stx_mode) || inode.guest_created;
    get_current_event().kernel_object |= !has_times;
    set_times(guest_stat, host, inode, get_current_event().kernel_object);
    if (S_ISREG(host.stx_mode) || is_directory || S_ISLNK(host.stx_mode))
        track_observed_time(host, inode, path);
    set_event_file(host, inode);
    if (reports_mounts()) {
        guest_stat.mount_id = find_mount_id(path);
        guest_stat.is_mount_root = (host.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
    }
    return guest_stat;
}

// For a file in /proc or /sys, or its placeholder.
GuestStat make_proc_or_sys_stat(FileStatus host, std::string_view path) {
    host.stx_size = 0;
    host.stx_dev_major = get_major(get_settings().proc_dev);
    host.stx_dev_minor = get_minor(get_settings().proc_dev);
    if (const auto device = find_terminal_device(path)) {
        host.stx_mode =
            S_IFCHR | (device->major == TTYAUX_MAJOR
                           ? 0666
                           : static_cast<uint16_t>(upcall(UpcallKind::get_terminal_mode, {device->minor})));
        host.stx_rdev_major = device->major;
        host.stx_rdev_minor = device->minor;
    }
    get_current_event().kernel_object = true;
    Inode temporary_inode{.number = make_inode_number(hash_text(0, path))};
    nlink_t link_count = 1;
    if (S_ISDIR(host.stx_mode) && is_corrected(Correction::proc_link_counts)) {
        get_shared_state().upcall.path.assign(path);
        link_count = to_word(upcall(UpcallKind::count_links));
    }
    host.stx_attributes =
        path == mount_table[find_mount_id(path) - 1].point.data() ? STATX_ATTR_MOUNT_ROOT : 0;
    GuestStat guest_stat = make_guest_stat(host, temporary_inode, path, {}, link_count);
    guest_stat.st_size = guest_stat.st_blocks = 0;
    return guest_stat;
}

// An open file's inode number cannot be reused, so the birth time, which needs the slower statx, is
// unnecessary.
Inode& stat_open_file(Fd fd, const FileDescription& file, FileStatus& host) {
    if (Inode& known = get_inode(file); file.inode != 0 && !reports_mounts()) {
        struct stat status;
        check_result(host_syscall(SYS_fstat, fd, &status));
        if (status.st_dev == known.dev && status.st_ino == known.ino) {
            to_statx(status, host);
            refresh_inode(known, host);
            return known;
        }
    }
    check_result(stat_host_file(fd, host));
    return get_or_add_inode(host);
}

GuestStat get_guest_stat(Fd fd) {
    const FileDescription& file = use_file(fd, PathUse::query_metadata);
    FileStatus host;
    if (!is_proc_or_sys_file(file)) {
        Inode& inode = stat_open_file(fd, file, host);
        if (file.kind == FileKind::output && get_settings().output_is_terminal)
            host.stx_mode = S_IFCHR | 0620;
        return make_guest_stat(host, inode, get_path(get_shared_state(), file), {fd, ""});
    }
    check_result(stat_host_file(fd, host));
    return make_proc_or_sys_stat(host, get_path(get_shared_state(), file));
}

GuestStat get_guest_stat(Path path) {
    FileStatus host;
    check_result(path.get_status(host));
    return is_in_proc_or_sys(get_settings(), host)
               ? make_proc_or_sys_stat(host, path.get_absolute())
               : make_guest_stat(host, get_or_add_inode(host), path.get_absolute(),
                                 {path.base(), path.name()});
}

GuestStat get_guest_stat(Fd base, PathName name, unsigned flags) {
    if ((flags & ~unsigned{AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_EMPTY_PATH | AT_STATX_SYNC_TYPE}) != 0)
        finish_syscall(-EINVAL);
    name = replace_null_path(name, flags);
    const bool is_descriptor = (flags & AT_EMPTY_PATH) != 0 && base != Fd::cwd && *name == '\0';
    return is_descriptor ? get_guest_stat(base) : get_guest_stat(Path(base, name, flags));
}

long copy_statfs_to_guest(struct statfs* to, struct statfs host, std::string_view path) {
    if (host.f_type == PROC_SUPER_MAGIC && is_within(path, "/sys"))
        host.f_type = is_within(path, "/sys/fs/cgroup") ? CGROUP2_SUPER_MAGIC : SYSFS_MAGIC;
    if (get_settings().is_real_timing && host.f_blocks != 0) {
        measure_fields(get_shared_state(), host.f_blocks, host.f_bfree, host.f_bavail, host.f_files,
                       host.f_ffree);
    } else {
        const uint64_t blocks = host.f_blocks != 0 ? disk_size / block_size : 0;
        host.f_bsize = host.f_frsize = block_size;
        host.f_blocks = host.f_files = blocks;
        host.f_bfree = host.f_bavail = host.f_ffree = blocks / 2;
    }
    host.f_fsid = {};
    return copy_to_guest(to, host);
}

}  // namespace

long sys_newfstatat(Fd base, PathName name, struct stat* to, unsigned flags) {
    *to = get_guest_stat(base, name, flags);
    return 0;
}

long sys_stat(PathName name, struct stat* to) { return sys_newfstatat(Fd::cwd, name, to, 0); }
long sys_lstat(PathName name, struct stat* to) {
    return sys_newfstatat(Fd::cwd, name, to, AT_SYMLINK_NOFOLLOW);
}
long sys_fstat(Fd fd, struct stat* to) {
    *to = get_guest_stat(fd);
    return 0;
}

long sys_statx(Fd base, PathName name, unsigned flags, unsigned /*fields*/, struct statx* to) {
    const GuestStat guest_stat = get_guest_stat(base, name, flags);
    *to = {.stx_mask = status_fields, .stx_btime = to_statx(guest_stat.birth)};
    to_statx(guest_stat, *to);
    if (!reports_mounts()) return 0;
    to->stx_mask |= STATX_MNT_ID;
    to->stx_mnt_id = guest_stat.mount_id;
    to->stx_attributes_mask = STATX_ATTR_MOUNT_ROOT;
    to->stx_attributes = guest_stat.is_mount_root ? STATX_ATTR_MOUNT_ROOT : 0;
    return 0;
}

long sys_statfs(PathName name, struct statfs* to) {
    const Path path(Fd::cwd, name, Path::follow);
    struct statfs host;
    check_result(host_syscall(SYS_statfs, path.name(), &host));
    return copy_statfs_to_guest(to, host, path.get_absolute());
}

long sys_fstatfs(Fd fd, struct statfs* to) {
    const FileDescription& file = use_file(fd, PathUse::query_metadata);
    struct statfs host;
    check_result(host_syscall(SYS_fstatfs, fd, &host));
    return copy_statfs_to_guest(to, host, get_path(get_shared_state(), file));
}

}  // namespace reprise::stub
