// The other calls that look at a path and change nothing on disk.
#include <linux/limits.h>
#include <unistd.h>

#include <utility>
#include "detcore/stub/fs/path.hpp"

namespace reprise::stub {
namespace {

// For a syscall that fills `buffer` and returns the length, or only returns the length if `size` is zero.
long digest_output(long result, const void* buffer, size_t size) {
    if (result > 0 && size > 0) add_to_digest(buffer, static_cast<size_t>(result));
    return result;
}

// The rest of the arguments are the guest's.
long forward_with_host_path(Fd base, PathName name, unsigned options, size_t path_arg_index) {
    const Path path(base, name, options & (Path::no_follow | Path::may_be_empty));
    SyscallArgs args = get_frame().args;
    args[path_arg_index] = to_word(path.name());
    return raw_syscall(static_cast<long>(get_frame().rax), args);
}

// Always reads the whole list: overlayfs counts its hidden attributes, which an undo can add, in the size
// that it asks for. `args` are the guest's, with a host path.
long list_attributes(SyscallArgs args, size_t buffer_arg_index) {
    std::array<char, XATTR_LIST_MAX> names;

    auto* to = reinterpret_cast<void*>(std::exchange(args[buffer_arg_index], to_word(names.data())));
    const size_t capacity = std::exchange(args[buffer_arg_index + 1], names.size());
    const long size = check_result(raw_syscall(static_cast<long>(get_frame().rax), args));
    if (capacity == 0) return size;
    if (to_word(size) > capacity) return -ERANGE;
    std::memcpy(to, names.data(), to_word(size));
    return digest_output(size, to, capacity);
}

long read_host_cwd(PathString& path) {
    std::array<char, PATH_MAX> bytes;
    const long result = host_syscall(SYS_getcwd, bytes.data(), bytes.size());
    path.assign(result > 0 ? bytes.data() : "");
    to_guest_path(path);
    return result;
}

// `proc_or_sys_path` is empty unless the real directory may be a placeholder.
long update_cwd(long result, std::string_view proc_or_sys_path) {
    check_result(result);
    PathString path;
    if (proc_or_sys_path.empty() || !path.assign(proc_or_sys_path)) read_host_cwd(path);
    FileDescription* directory = allocate_description(get_shared_state(), FileKind::directory, path.view());
    if (directory == nullptr) return -ENOMEM;
    directory->kernel_object = !proc_or_sys_path.empty();
    get_fd_table().set_cwd(*directory);
    return 0;
}

long list_directory(Fd fd) {
    reject_path_only(get_description(fd));
    if (!use_file(fd, PathUse::list).listing_at_end) delegate_to_tracer();
    return 0;
}

}  // namespace

long sys_faccessat2(Fd base, PathName name, int mode, unsigned flags) {
    const Path path(base, name, flags & (Path::no_follow | Path::may_be_empty));
    return host_syscall(flags == 0 ? SYS_faccessat : SYS_faccessat2, path.base(), path.name(), mode, flags);
}

long sys_faccessat(Fd base, PathName name, int mode) { return sys_faccessat2(base, name, mode, 0); }
long sys_access(PathName name, int mode) { return sys_faccessat2(Fd::cwd, name, mode, 0); }

long sys_readlinkat(Fd base, PathName name, char* to, int size) {
    if (size <= 0) return -EINVAL;
    const Path path(base, name, Path::no_follow | Path::may_be_empty);
    std::array<char, PATH_MAX> bytes;
    const long length =
        check_result(host_syscall(SYS_readlinkat, path.base(), path.name(), bytes.data(), bytes.size()));
    PathString target;
    target.assign({bytes.data(), static_cast<size_t>(length)});
    if (path.translation().kernel_object) {
        get_shared_state().upcall.path.assign(path.get_absolute());
        if (upcall(UpcallKind::read_kernel_link) != 0) target.assign(get_shared_state().upcall.path2.view());
    } else {
        to_guest_path(target);
    }
    const std::string_view truncated = target.view().substr(0, static_cast<size_t>(size));
    std::ranges::copy(truncated, to);
    add_to_digest(truncated);
    get_current_event().use = PathUse::read_link;
    return static_cast<long>(truncated.size());
}

long sys_readlink(PathName name, char* to, int size) { return sys_readlinkat(Fd::cwd, name, to, size); }

long sys_getxattr(PathName name, const void* /*key*/, void* to, size_t size) {
    return digest_output(forward_with_host_path(Fd::cwd, name, Path::follow, 0), to, size);
}
long sys_lgetxattr(PathName name, const void* /*key*/, void* to, size_t size) {
    return digest_output(forward_with_host_path(Fd::cwd, name, Path::no_follow, 0), to, size);
}
long sys_fgetxattr(Fd fd, const void* /*key*/, void* to, size_t size) {
    use_file(fd, PathUse::query_metadata);
    return digest_output(forward_syscall(), to, size);
}

long sys_listxattr(PathName name, void* to, size_t size) {
    const Path path(Fd::cwd, name, Path::follow);
    return list_attributes({to_word(path.name()), to_word(to), size}, 1);
}

long sys_llistxattr(PathName name, void* to, size_t size) {
    const Path path(Fd::cwd, name, Path::no_follow);
    return list_attributes({to_word(path.name()), to_word(to), size}, 1);
}

long sys_flistxattr(Fd fd, void* to, size_t size) {
    use_file(fd, PathUse::query_metadata);
    return list_attributes({to_word(fd), to_word(to), size}, 1);
}

long sys_listxattrat(Fd base, PathName name, unsigned flags, void* to, size_t size) {
    const Path path(base, name, flags & (Path::no_follow | Path::may_be_empty));
    return list_attributes({to_word(base), to_word(path.name()), flags, to_word(to), size}, 3);
}

long sys_getxattrat(Fd base, PathName name, unsigned flags, const void* /*key*/, const XattrArgs* args,
                    size_t args_size) {
    if (args_size < sizeof *args) return -EINVAL;
    return digest_output(forward_with_host_path(base, name, flags, 1), args->value, args->size);
}

long sys_getdents(Fd fd, void* /*to*/, int /*size*/) { return list_directory(fd); }
long sys_getdents64(Fd fd, void* /*to*/, int /*size*/) { return list_directory(fd); }

long sys_getcwd(char* to, size_t size) {
    PathString path;
    if (const FileDescription& cwd = get_fd_table().get_cwd(); is_proc_or_sys_file(cwd)) {
        path.assign(get_path(get_shared_state(), cwd));
    } else {
        check_result(read_host_cwd(path));
    }
    const size_t needed = path.view().size() + 1;
    if (needed > size) return -ERANGE;
    std::memcpy(to, path.c_str(), needed);
    add_to_digest(path.view());
    return static_cast<long>(needed);
}

long sys_chdir(PathName name) {
    Path path(Fd::cwd, name, Path::follow);
    FileStatus host;
    check_result(path.get_status(host));
    return update_cwd(host_syscall(SYS_chdir, path.name()),
                      is_in_proc_or_sys(get_settings(), host) ? path.get_absolute() : "");
}

long sys_fchdir(Fd fd) {
    const FileDescription& directory = get_description(fd);
    return update_cwd(forward_syscall(),
                      is_proc_or_sys_file(directory) ? get_path(get_shared_state(), directory) : "");
}

}  // namespace reprise::stub
