#include "tests/replay/fake_guest.hpp"

#include <fmt/core.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "base/file_tree.hpp"
#include "base/files.hpp"
#include "base/paths.hpp"
#include "base/sha256.hpp"
#include "replay/undo/owner_access.hpp"

namespace reprise {
namespace {

FileMetadata get_fd_metadata(int fd) {
    struct stat status{};
    ::fstat(fd, &status);
    return {status.st_dev,
            status.st_ino,
            static_cast<uint64_t>(status.st_size),
            status.st_mtim.tv_sec,
            static_cast<uint32_t>(status.st_mtim.tv_nsec),
            status.st_mode};
}

mode_t get_file_type(const std::string& path) {
    struct stat status{};
    return ::lstat(path.c_str(), &status) == 0 ? status.st_mode & S_IFMT : 0;
}

void describe_entry(const std::string& path, std::map<std::string, std::string>& tree,
                    std::map<InodeKey, std::string>& first_names) {
    struct stat status{};
    ::lstat(path.c_str(), &status);
    const OwnerAccess access(path);
    std::string& text = tree[path];
    text = fmt::format("{:o} {}:{} {}.{} links {} as {}", status.st_mode, status.st_uid, status.st_gid,
                       status.st_mtim.tv_sec, status.st_mtim.tv_nsec, status.st_nlink,
                       first_names.emplace(get_inode_key(status), path).first->second);
    for (const char* key : {"user.a", "user.b"}) {
        std::array<char, 64> value{};
        if (::lgetxattr(path.c_str(), key, value.data(), value.size() - 1) >= 0)
            text += fmt::format(" {}={}", key, value.data());
    }
    if (S_ISREG(status.st_mode))
        text += fmt::format(" {} {}", status.st_size, to_hex(sha256(read_file(path))));
    if (S_ISLNK(status.st_mode)) text += try_read_link(path).value_or("");
    if (!S_ISDIR(status.st_mode)) return;
    std::vector<std::string> names = try_list_directory(path).value_or(std::vector<std::string>());
    std::ranges::sort(names);
    for (const std::string& name : names) describe_entry(join_path(path, name), tree, first_names);
}

}  // namespace

FakeGuest::FakeGuest(std::string directory, std::vector<RunObserver*> observers)
    : directory_(std::move(directory)), observers_(std::move(observers)) {}

void FakeGuest::notify_change(const PendingChange& change) {
    for (RunObserver* observer : observers_) observer->before_change(change);
}

void FakeGuest::emit_event(Event event, long result) {
    event.result = result < 0 ? -errno : result;
    event.thread = GuestId{3};
    event.index = event.number = ++events_;
    if (result < 0) event.use = PathUse::lookup;
    event.rebound = event.use == PathUse::rebind;
    for (RunObserver* observer : observers_) observer->on_event(event);
}

int FakeGuest::open(const std::string& file, int flags) {
    const int fd = ::open(file.c_str(), flags | O_NOFOLLOW | O_NONBLOCK, 0644);
    Event event{.call = SYS_openat,
                .args = {0, 0, static_cast<uint64_t>(flags)},
                .use = (flags & O_CREAT) != 0 ? PathUse::rebind : PathUse::open,
                .path = file};
    if (fd >= 0) event.file = get_fd_metadata(fd);
    if (event.file && flags == O_RDONLY)
        for (RunObserver* observer : observers_) observer->on_first_access({file, fd, *event.file});
    emit_event(event, fd);
    return fd;
}

void FakeGuest::read(const std::string& name) { UniqueFd(open(get_path(name), O_RDONLY)).reset(); }

void FakeGuest::write_through(const std::string& name, int flags, uint64_t offset, std::string_view bytes) {
    using enum ChangeKind;
    const std::string file = get_path(name);
    if (get_file_type(file) != 0 && get_file_type(file) != S_IFREG) return;
    if ((flags & O_CREAT) != 0) notify_change({create, file});
    if ((flags & O_TRUNC) != 0) notify_change({write, file, "", 0, PendingChange::to_end});
    const UniqueFd fd(open(file, O_WRONLY | flags));
    if (!fd) return;
    const bool appends = (flags & O_APPEND) != 0;
    notify_change({write, file, "", appends ? get_fd_metadata(fd.get()).size : offset, bytes.size()});
    const uint16_t call = appends ? SYS_write : SYS_pwrite64;
    emit_event({.call = call, .args = {0, 0, bytes.size(), offset}, .use = PathUse::write, .path = file},
               ::syscall(call, fd.get(), bytes.data(), bytes.size(), offset));
}

void FakeGuest::write(const std::string& name, uint64_t offset, std::string_view bytes) {
    write_through(name, 0, offset, bytes);
}

void FakeGuest::append(const std::string& name, std::string_view bytes) {
    write_through(name, O_CREAT | O_APPEND, 0, bytes);
}

void FakeGuest::replace(const std::string& name, std::string_view bytes) {
    write_through(name, O_CREAT | O_TRUNC, 0, bytes);
}

void FakeGuest::truncate(const std::string& name, uint64_t size) {
    const std::string file = get_path(name);
    notify_change({PendingChange::Kind::write, file, "", size, PendingChange::to_end});
    emit_event({.call = SYS_truncate, .args = {0, size}, .use = PathUse::change_metadata, .path = file},
               ::truncate(file.c_str(), static_cast<off_t>(size)));
}

void FakeGuest::rebind(const PendingChange& change, uint16_t call,
                       const std::function<int(const char*, const char*)>& perform) {
    notify_change(change);
    emit_event({.call = call, .use = PathUse::rebind, .path = change.path, .path2 = change.path2},
               perform(change.path.c_str(), change.path2.c_str()));
}

void FakeGuest::create_node(const std::string& name, mode_t type) {
    rebind({PendingChange::Kind::create, get_path(name)}, SYS_mknod, [&](const char* file, const char*) {
        if (type == S_IFLNK) return ::symlink(fmt::format("nowhere/{}", events_).c_str(), file);
        return type == S_IFDIR ? ::mkdir(file, 0755) : ::mknod(file, type | 0640, 0);
    });
}

void FakeGuest::link(const std::string& from, const std::string& to) {
    rebind({PendingChange::Kind::link, get_path(from), get_path(to)}, SYS_link, ::link);
}

void FakeGuest::remove(const std::string& name) {
    rebind({PendingChange::Kind::remove, get_path(name)}, SYS_unlinkat,
           [](const char* file, const char*) { return std::remove(file); });
}

void FakeGuest::rename(const std::string& from, const std::string& to, unsigned flags) {
    const auto kind = flags == RENAME_EXCHANGE ? PendingChange::Kind::exchange : PendingChange::Kind::rename;
    rebind({kind, get_path(from), get_path(to)}, SYS_renameat2,
           [&](const char* old_name, const char* new_name) {
               return ::renameat2(AT_FDCWD, old_name, AT_FDCWD, new_name, flags);
           });
}

void FakeGuest::change_metadata(const std::string& name, uint16_t call,
                                const std::function<int(const char*)>& perform) {
    const std::string file = get_path(name);
    notify_change({PendingChange::Kind::metadata, file});
    emit_event({.call = call, .use = PathUse::change_metadata, .path = file}, perform(file.c_str()));
}

void FakeGuest::chmod(const std::string& name, mode_t mode) {
    change_metadata(name, SYS_chmod, [&](const char* file) { return ::chmod(file, mode); });
}

void FakeGuest::chown(const std::string& name, uid_t owner) {
    change_metadata(name, SYS_lchown, [&](const char* file) { return ::lchown(file, owner, owner); });
}

void FakeGuest::set_mtime(const std::string& name, time_t seconds) {
    const std::array<timespec, 2> times{{{seconds, 0}, {seconds, 0}}};
    change_metadata(name, SYS_utimes, [&](const char* file) {
        return ::utimensat(AT_FDCWD, file, times.data(), AT_SYMLINK_NOFOLLOW);
    });
}

void FakeGuest::set_xattr(const std::string& name, const std::string& key, std::string_view value) {
    change_metadata(name, SYS_lsetxattr, [&](const char* file) {
        return value.empty() ? ::lremovexattr(file, key.c_str())
                             : ::lsetxattr(file, key.c_str(), value.data(), value.size(), 0);
    });
}

void FakeGuest::make_random_syscalls(std::mt19937& random, int calls) {
    const auto below = [&](unsigned limit) { return static_cast<unsigned>(random() % limit); };
    // Few names, so that calls meet each other's results. Mostly below directories, so that they succeed.
    const auto any_name = [&] {
        std::string name(1, static_cast<char>('a' + below(4)));
        while (below(get_file_type(get_path(name)) == S_IFDIR ? 3 : 20) <
               (get_file_type(get_path(name)) == S_IFDIR ? 2 : 1))
            name += {'/', static_cast<char>('a' + below(3))};
        return name;
    };
    constexpr std::array<mode_t, 8> modes{0, 0555, 0444, 0300, 0700, 0755, 0777, 04755};
    constexpr std::array<mode_t, 3> nodes{S_IFLNK, S_IFIFO, S_IFSOCK};
    for (int call = 0; call < calls; ++call) {
        const std::string name = any_name();
        const std::string other = any_name();
        const std::string bytes(1 + below(below(2) == 0 ? 20 : 9000), static_cast<char>('A' + below(26)));
        switch (below(20)) {
            case 0: read(name); break;
            case 1: write(name, below(10000), bytes); break;
            case 2: append(name, bytes); break;
            case 3: replace(name, bytes); break;
            case 4: truncate(name, below(40) == 0 ? 1'100'000 : below(10000)); break;
            case 5: create_node(name, nodes.at(below(3))); break;
            case 6:
            case 7: create_node(name, S_IFDIR); break;
            case 8:
            case 9: link(name, other); break;
            case 10: rename(name, other, RENAME_EXCHANGE); break;
            case 11: rename(name, other, RENAME_NOREPLACE); break;
            case 12:
            case 13: rename(name, other); break;
            case 14: chmod(name, modes.at(below(8))); break;
            case 15: below(2) == 0 ? chown(name, below(3)) : set_mtime(name, below(4'000'000'000)); break;
            case 16: set_xattr(name, below(2) == 0 ? "user.a" : "user.b", bytes.substr(0, below(3))); break;
            default: remove(name);
        }
    }
}

std::map<std::string, std::string> describe_tree(const std::string& directory) {
    std::map<std::string, std::string> tree;
    std::map<InodeKey, std::string> first_names;
    describe_entry(directory, tree, first_names);
    return tree;
}

void wait_for_file_clock_tick() {
    const FileTime start = get_current_file_time();
    for (timespec coarse{}; to_file_time(coarse) <= start; ::clock_gettime(CLOCK_REALTIME_COARSE, &coarse))
        ::usleep(1000);
}

}  // namespace reprise
