#include "detcore/stub/runtime/uninterrupted_call.hpp"

#include <linux/falloc.h>
#include <linux/major.h>
#include <unistd.h>

#include "detcore/stub/fs/buffers.hpp"

namespace reprise::stub {
namespace {

// The kernel's MAX_RW_COUNT: the limit of a call that is not interrupted.
constexpr uint64_t max_transfer_size = 0x7ffff000;

long call_until_not_eintr(long number, const SyscallArgs& args) {
    for (;;)
        if (const long result = reprise::raw_syscall(number, args); result != -EINTR) return result;
}

// Older kernels roll back an interrupted fallocate on tmpfs, so retrying a large one whole might never end.
long allocate_in_chunks(const SyscallArgs& args) {
    constexpr uint64_t chunk_size = 256 << 10;
    const uint64_t end = args[2] + args[3];
    uint64_t offset = args[2];
    for (; end - offset > chunk_size; offset += chunk_size) {
        const long result =
            call_until_not_eintr(SYS_fallocate, {args[0], FALLOC_FL_KEEP_SIZE, offset, chunk_size});
        if (result < 0) return result;
    }
    return call_until_not_eintr(SYS_fallocate, {args[0], args[1], offset, end - offset});
}

// Taken before the transfer, since the source grows with it if it is also the target.
uint64_t get_source_size(Fd source, const off_t* offset) {
    FileStatus status;
    if (stat_for_observers(source, status) != 0 || !S_ISREG(status.stx_mode)) return UINT64_MAX;
    const uint64_t start =
        to_word(offset != nullptr ? *offset : unrecorded_syscall(SYS_lseek, source, 0, SEEK_CUR));
    return status.stx_size - std::min<uint64_t>(start, status.stx_size);
}

}  // namespace

bool is_zero_device(Fd fd) {
    const FileDescription* file = get_fd_table().find(fd);
    FileStatus status;
    return file != nullptr && file->kind == FileKind::file && file->kernel_object &&
           stat_for_observers(fd, status) == 0 && S_ISCHR(status.stx_mode) &&
           status.stx_rdev_major == MEM_MAJOR && (status.stx_rdev_minor == 5 || status.stx_rdev_minor == 7);
}

// A short count does not say whether it was interrupted, so every transfer continues until it makes no
// progress. The kernel advances the offsets.
long complete_transfer(long number, const SyscallArgs& args) {
    const bool is_sendfile = number == SYS_sendfile;
    const Fd source{static_cast<int>(args[is_sendfile ? 1 : 0])};
    const auto* offset = reinterpret_cast<const off_t*>(args[is_sendfile ? 2 : 1]);
    const FileDescription* target = get_fd_table().find(Fd{static_cast<int>(args[is_sendfile ? 0 : 2])});
    const size_t size_index = is_sendfile ? 3 : 4;

    // Reprise drains an output pipe concurrently, so a second call would depend on timing. One call fills a
    // pipe without checking for signals; splice.cpp rejects the exception, a zero device as the source.
    if (target != nullptr && target->kind == FileKind::output) return call_until_not_eintr(number, args);

    const uint64_t limit = std::min({args[size_index], max_transfer_size, get_source_size(source, offset)});
    long total = call_until_not_eintr(number, args);
    for (SyscallArgs remainder = args; total > 0 && to_word(total) < limit;) {
        remainder[size_index] = limit - to_word(total);
        const long result = call_until_not_eintr(number, remainder);
        if (result <= 0) break;
        total += result;
    }
    return total;
}

long complete_read(long number, const SyscallArgs& args, long size_read) {
    if (!is_zero_device(Fd{static_cast<int>(args[0])})) return size_read;
    const iovec single{reinterpret_cast<void*>(args[1]), args[2]};
    const Buffers buffers = number == SYS_preadv2 ? Buffers(reinterpret_cast<const iovec*>(args[1]), args[2])
                                                  : Buffers(&single, 1);
    uint64_t total = to_word(size_read);
    uint64_t buffer_start = 0;
    for (const auto& [bytes, size] : buffers) {
        const uint64_t buffer_end = std::min(buffer_start + size, max_transfer_size);
        while (total < buffer_end) {
            const long result = call_until_not_eintr(
                SYS_read, {args[0], to_word(bytes) + total - buffer_start, buffer_end - total});
            if (result <= 0) return static_cast<long>(total);
            total += to_word(result);
        }
        buffer_start = buffer_end;
    }
    return static_cast<long>(total);
}

long retry_call(long number, const SyscallArgs& args) {
    // Linux has released the descriptor even so.
    if (number == SYS_close) return 0;
    if (number == SYS_fallocate && (static_cast<int>(args[1]) & ~FALLOC_FL_KEEP_SIZE) == 0)
        return allocate_in_chunks(args);
    return call_until_not_eintr(number, args);
}

}  // namespace reprise::stub
