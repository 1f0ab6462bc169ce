// Reading and writing.
#include <sys/inotify.h>
#include <unistd.h>

#include "detcore/abi/entropy.hpp"
#include "detcore/stub/fs/io_chunking.hpp"
#include "detcore/stub/net/socket.hpp"

namespace reprise::stub {
namespace {

constexpr off_t current_position = -1;

// The processor mispredicts each return that follows a system call.
[[gnu::always_inline]] inline long transfer_once(bool writes, Fd fd, Buffers buffers, off_t offset,
                                                 unsigned flags) {
    // RWF_NOWAIT depends on the host's page cache.
    flags &= ~unsigned{RWF_NOWAIT};
    if (buffers.size() != 1 || flags != 0)
        return host_syscall(writes ? SYS_pwritev2 : SYS_preadv2, fd, buffers.data(), buffers.size(), offset,
                            0, flags);
    const auto [bytes, size] = buffers[0];
    if (offset == current_position) return host_syscall(writes ? SYS_write : SYS_read, fd, bytes, size);
    return host_syscall(writes ? SYS_pwrite64 : SYS_pread64, fd, bytes, size, offset);
}

long read_entropy(Buffers buffers) {
    for (const iovec& buffer : buffers)
        generate_random_bytes(get_shared_state(), buffer.iov_base, buffer.iov_len);
    return static_cast<long>(get_total_size(buffers));
}

// The placeholder file holds the offset.
long read_generated_file(Fd fd, Buffers buffers, off_t offset) {
    const off_t start = offset != current_position ? offset : host_syscall(SYS_lseek, fd, 0, SEEK_CUR);
    long transferred = 0;
    for (const auto& [bytes, size] : buffers) {
        const long result = upcall(UpcallKind::read_generated,
                                   {to_word(fd), to_word(bytes), size, to_word(start + transferred)});
        if (result < 0 && transferred == 0) return result;
        transferred += std::max(result, 0L);
        if (to_word(result) != size) break;
    }
    if (offset == current_position) host_syscall(SYS_lseek, fd, start + transferred, SEEK_SET);
    return transferred;
}

// The kernel's cookies count renames across the whole host.
uint32_t to_guest_cookie(uint32_t host_cookie) {
    auto& recent = get_shared_state().rename_cookies;
    uint32_t& last = get_shared_state().renames_seen;
    for (uint32_t cookie = last; cookie > 0 && last - cookie < recent.size(); cookie--)
        if (recent[cookie % recent.size()] == host_cookie) return cookie;
    recent[++last % recent.size()] = host_cookie;
    return last;
}

// No event straddles two buffers.
void translate_rename_cookies(Buffers buffers, size_t size) {
    for (const auto& [bytes, capacity] : buffers) {
        const size_t filled = std::min(size, capacity);
        size -= filled;
        inotify_event change;
        for (size_t position = 0; position + sizeof change <= filled;
             position += sizeof change + change.len) {
            std::memcpy(&change, static_cast<char*>(bytes) + position, sizeof change);
            if (change.cookie != 0) change.cookie = to_guest_cookie(change.cookie);
            std::memcpy(static_cast<char*>(bytes) + position, &change, sizeof change);
        }
    }
}

long read_into(Fd fd, Buffers buffers, off_t offset, unsigned flags) {
    const FileDescription& file = use_file(fd, PathUse::read);
    if (file.kind == FileKind::socket)
        return offset != current_position ? -ESPIPE : read_from_socket(fd, buffers, flags);
    if (file.kind == FileKind::entropy) return digest_transferred(buffers, read_entropy(buffers));
    if (file.kind == FileKind::emulated) return -ESPIPE;
    const long result = file.kind == FileKind::generated ? read_generated_file(fd, buffers, offset)
                                                         : transfer_once(false, fd, buffers, offset, flags);
    if (result > 0) notify_channels(file.channels);
    if (result > 0 && file.kind == FileKind::inotify) translate_rename_cookies(buffers, to_word(result));
    if (result != -EAGAIN) return digest_transferred(buffers, result);
    if (file.kind == FileKind::input) request_input(file.inputs, get_total_size(buffers));
    return wait_until_ready(file, file.nonblocking || (flags & RWF_NOWAIT) != 0, file.receive_timeout);
}

long write_from(Fd fd, Buffers buffers, off_t offset, unsigned flags) {
    const FileDescription& file = use_file(fd, PathUse::write);
    const auto attempt = [&](Buffers remaining) { return transfer_once(true, fd, remaining, offset, flags); };
    switch (file.kind) {
        case FileKind::emulated: return -ESPIPE;
        case FileKind::socket:
            return offset != current_position ? -ESPIPE : write_to_socket(fd, buffers, flags);
        case FileKind::file: {
            constexpr unsigned no_append = 0x20;  // RWF_NOAPPEND, since Linux 6.9
            if ((flags & no_append) != 0) notify_before_write(fd, file, 0, to_end_of_file);
            // Otherwise Linux appends whatever the offset says.
            notify_before_write(fd, file, file.appends ? current_position : offset,
                                (flags & RWF_APPEND) != 0 ? to_end_of_file : get_total_size(buffers));
            const long result = attempt(buffers);
            if (result > 0) mark_file_written(file);
            return digest_transferred(buffers, result);
        }
        case FileKind::output:
            begin_output(file);
            return write_fully(file, buffers, false, 0, [&](Buffers remaining) {
                for (;;) {
                    const long result = attempt(remaining);
                    if (result >= 0 || result == -EAGAIN) wait_for_output_capacity(fd);
                    if (result != -EAGAIN) return result;
                }
            });
        default:
            return write_stream(file, buffers, file.nonblocking || (flags & RWF_NOWAIT) != 0,
                                file.send_timeout, attempt);
    }
}

void delegate_if_emulated(Fd fd) {
    if (get_description(fd).kind == FileKind::emulated) delegate_to_tracer();
}

off_t check_offset(off_t offset) {
    if (offset < 0) finish_syscall(-EINVAL);
    return offset;
}

}  // namespace

long sys_read(Fd fd, void* to, size_t size) {
    delegate_if_emulated(fd);
    const iovec buffer{to, size};
    return read_into(fd, {&buffer, 1}, current_position, 0);
}

long sys_pread64(Fd fd, void* to, size_t size, off_t offset) {
    const iovec buffer{to, size};
    return read_into(fd, {&buffer, 1}, check_offset(offset), 0);
}

long sys_preadv2(Fd fd, const iovec* buffers, int count, off_t offset, off_t /*high*/, unsigned flags) {
    return read_into(fd, make_buffers(buffers, count), offset, flags);
}
long sys_preadv(Fd fd, const iovec* buffers, int count, off_t offset) {
    return sys_preadv2(fd, buffers, count, check_offset(offset), 0, 0);
}
long sys_readv(Fd fd, const iovec* buffers, int count) {
    delegate_if_emulated(fd);
    return sys_preadv2(fd, buffers, count, current_position, 0, 0);
}

long sys_write(Fd fd, void* from, size_t size) {
    delegate_if_emulated(fd);
    const iovec buffer{from, size};
    return write_from(fd, {&buffer, 1}, current_position, 0);
}

long sys_pwrite64(Fd fd, void* from, size_t size, off_t offset) {
    const iovec buffer{from, size};
    return write_from(fd, {&buffer, 1}, check_offset(offset), 0);
}

long sys_pwritev2(Fd fd, const iovec* buffers, int count, off_t offset, off_t /*high*/, unsigned flags) {
    return write_from(fd, make_buffers(buffers, count), offset, flags);
}
long sys_pwritev(Fd fd, const iovec* buffers, int count, off_t offset) {
    return sys_pwritev2(fd, buffers, count, check_offset(offset), 0, 0);
}
long sys_writev(Fd fd, const iovec* buffers, int count) {
    delegate_if_emulated(fd);
    return sys_pwritev2(fd, buffers, count, current_position, 0, 0);
}

// The real call would lend the pipe pages that the guest can still change.
long sys_vmsplice(Fd fd, const iovec* buffers, int count, unsigned flags) {
    const FileDescription& file = get_description(fd);
    if (host_syscall(SYS_fcntl, fd, F_GETPIPE_SZ) < 0) return -EBADF;
    return (file.writable ? write_from : read_into)(fd, make_buffers(buffers, count), current_position,
                                                    (flags & SPLICE_F_NONBLOCK) != 0 ? RWF_NOWAIT : 0);
}

// The host's holes depend on the page cache, so the tracer finds them.
long sys_lseek(Fd fd, off_t offset, int whence) {
    const FileDescription& file = use_file(fd, PathUse::query_metadata);
    reject_path_only(file);
    if (file.kind == FileKind::directory) delegate_to_tracer();
    if (whence != SEEK_DATA && whence != SEEK_HOLE) return forward_syscall();
    FileStatus host;
    check_result(stat_host_file(fd, host));
    if (!S_ISREG(host.stx_mode)) return forward_syscall();
    if (to_word(offset) >= host.stx_size) return -ENXIO;
    uint64_t position = whence == SEEK_DATA ? to_word(offset) : host.stx_size;
    if (may_have_holes(host))
        position = to_word(check_result(
            upcall(UpcallKind::seek_in_sparse_file, {to_word(fd), to_word(offset), to_word(whence)})));
    return host_syscall(SYS_lseek, fd, position, SEEK_SET);
}

long sys_getrandom(void* to, size_t size, unsigned flags) {
    constexpr unsigned known_flags = 0x7;
    if ((flags & ~known_flags) != 0) return -EINVAL;
    const iovec buffer{to, std::min<size_t>(size, INT_MAX)};
    return digest_transferred({&buffer, 1}, read_entropy({&buffer, 1}));
}

}  // namespace reprise::stub
