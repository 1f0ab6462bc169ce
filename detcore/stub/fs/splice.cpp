// Calls that move bytes from one descriptor to another without showing them to the guest.
#include <unistd.h>

#include "detcore/stub/net/socket.hpp"

namespace reprise::stub {
namespace {

struct SpliceEnd {
    Fd fd;
    off_t* offset;
};

off_t get_splice_offset(SpliceEnd end) {
    return end.offset != nullptr ? *end.offset : host_syscall(SYS_lseek, end.fd, 0, SEEK_CUR);
}

// The bytes are an input like any that is read, so they get an event of their own.
void log_source(Fd fd, off_t offset, long size) {
    if (!get_settings().logs_events || get_description(fd).kind != FileKind::file)
        return emit_event(SYS_pread64, {to_word(fd)}, size);
    use_file(fd, PathUse::read);
    std::array<char, 32768> chunk;
    for (long done = 0, read_size = 1; done < size && read_size > 0; done += read_size) {
        read_size = host_syscall(SYS_pread64, fd, chunk.data(), std::min(size - done, std::ssize(chunk)),
                                 offset + done);
        if (read_size > 0) add_to_digest(chunk.data(), static_cast<size_t>(read_size));
    }
    emit_event(SYS_pread64, {to_word(fd), 0, to_word(size), to_word(offset)}, size);
}

// An upper bound on the bytes from `from`, so that a huge `size` does not back up the whole target.
uint64_t get_max_transfer_size(SpliceEnd from, size_t size) {
    FileStatus host;
    if (!get_settings().notifies_changes || stat_for_observers(from.fd, host) != 0 || !S_ISREG(host.stx_mode))
        return size;
    return std::min<uint64_t>(size, host.stx_size);
}

long splice_between(SpliceEnd from, SpliceEnd to, size_t size, bool nonblocking) {
    const FileDescription& source = get_description(from.fd);
    const FileDescription& target = get_description(to.fd);
    if ((from.offset != nullptr && *from.offset < 0) || (to.offset != nullptr && *to.offset < 0))
        return -EINVAL;
    // Callers fall back on read and write, as they must for any device that cannot splice.
    if (source.kind == FileKind::entropy || source.kind == FileKind::emulated ||
        source.kind == FileKind::generated || target.kind == FileKind::generated ||
        target.kind == FileKind::emulated)
        return -EINVAL;
    if (target.kind == FileKind::output) {
        if (is_zero_device(from.fd)) return -EINVAL;  // see complete_transfer
        begin_output(target);
        upcall(UpcallKind::flush_output);
    }
    notify_before_write(to.fd, target, to.offset != nullptr ? *to.offset : -1,
                        get_max_transfer_size(from, size));
    const off_t start = source.kind == FileKind::file ? get_splice_offset(from) : 0;

    const long result = uses_receive_queue(source) || uses_receive_queue(target)
                            ? splice_through_receive_queue(from.fd, from.offset, to.fd, size)
                            : forward_syscall();
    if (result == -EAGAIN) {
        if (source.kind == FileKind::input) request_input(source.inputs, size);
        FileDescription both{.channels = source.channels | target.channels};
        return wait_until_ready(both, nonblocking || source.nonblocking || target.nonblocking, 0);
    }
    if (result > 0) {
        notify_channels(source.channels | target.channels);
        mark_file_written(target);
        if (target.kind == FileKind::output) wait_for_output_capacity(to.fd);
    }
    if (result >= 0) log_source(from.fd, start, result);
    use_file(to.fd, PathUse::write);
    return result;
}

}  // namespace

long sys_sendfile(Fd to, Fd from, off_t* offset, size_t size) {
    return splice_between({from, offset}, {to, nullptr}, size, false);
}

long sys_copy_file_range(Fd from, off_t* from_offset, Fd to, off_t* to_offset, size_t size,
                         unsigned /*flags*/) {
    return splice_between({from, from_offset}, {to, to_offset}, size, false);
}

long sys_splice(Fd from, off_t* from_offset, Fd to, off_t* to_offset, size_t size, unsigned flags) {
    return splice_between({from, from_offset}, {to, to_offset}, size, (flags & SPLICE_F_NONBLOCK) != 0);
}

long sys_tee(Fd from, Fd to, size_t size, unsigned flags) {
    return splice_between({from, nullptr}, {to, nullptr}, size, (flags & SPLICE_F_NONBLOCK) != 0);
}

}  // namespace reprise::stub
