#include "detcore/stub/record/recorded_content.hpp"

#include <sys/mman.h>

#include "detcore/stub/record/recorded_files.hpp"
#include "tracer/guest_address.hpp"

namespace reprise::stub {
namespace {

long read_packed_file(Fd fd, const FileDescription& file, Buffers buffers, off_t offset) {
    long total = 0;
    for (const iovec& buffer : buffers) {
        const long transferred = read_from_pack(
            fd, file, offset < 0 ? offset : offset + total, buffer.iov_len, [&](uint64_t at, uint64_t size) {
                return unrecorded_syscall(SYS_pread64, fd, buffer.iov_base, size, at);
            });
        if (transferred < 0) return total > 0 ? total : transferred;
        total += transferred;
    }
    return total;
}

}  // namespace

long record_or_replay_read(const HostSyscall& call, Buffers buffers, off_t offset) {
    const FileDescription* file = get_fd_table().find(call.get_fd(0));
    if (uses_recorded_results(file)) return record_or_replay(call, buffers, 1);
    if (file == nullptr || !is_host_file(*file)) return call.execute();
    if (is_replaying()) {
        const std::optional<long> result = replay_result(call, buffers);
        if (!result)
            return file->view.pack_offset != 0 ? read_packed_file(call.get_fd(0), *file, buffers, offset)
                                               : call.execute();
        if (offset < 0) unrecorded_syscall(SYS_lseek, call.get_fd(0), std::max(*result, 0L), SEEK_CUR);
        return *result;
    }
    record_file_range(call.get_fd(0), *file, offset, get_total_size(buffers));
    const long result = call.execute();
    if (result < 0 || differs_from_recorded_file(call.get_fd(0), *file))
        record_result(call, result, buffers, 1);
    return result;
}

long record_or_replay_read(const HostSyscall& call, off_t offset) {
    const iovec buffer = call.get_buffer(1, call.args[2]);
    return record_or_replay_read(call, {&buffer, 1}, offset);
}

// The file size depends on the host.
long record_or_replay_seek(const HostSyscall& call) {
    if (uses_recorded_results(get_fd_table().find(call.get_fd(0)))) return record_or_replay(call);
    if (static_cast<unsigned>(call.args[2]) <= SEEK_CUR) return call.execute();
    const long result = record_or_replay(call);
    if (is_replaying() && result >= 0) unrecorded_syscall(SYS_lseek, call.get_fd(0), result, SEEK_SET);
    return result;
}

long record_or_replay_transfer(const HostSyscall& call, TransferArgIndexes indexes) {
    const FileDescription* source = get_fd_table().find(call.get_fd(indexes.from));
    // Callers fall back on read and write.
    if (uses_recorded_results(source) || uses_recorded_results(get_fd_table().find(call.get_fd(indexes.to))))
        return -EINVAL;
    if (source == nullptr || !is_host_file(*source)) return execute_recording_errors(call, call);

    auto* offset_pointer = reinterpret_cast<off_t*>(call.args[indexes.offset]);
    const off_t offset = offset_pointer != nullptr ? *offset_pointer : -1;
    record_file_range(call.get_fd(indexes.from), *source, offset, call.args[indexes.size]);
    if (source->view.pack_offset == 0) return execute_recording_errors(call, call);
    if (const std::optional<long> recorded_error = replay_result(call)) return *recorded_error;
    const long transferred = read_from_pack(call.get_fd(indexes.from), *source, offset,
                                            call.args[indexes.size], [&](uint64_t start, uint64_t size) {
                                                SyscallArgs args = call.args;
                                                args[indexes.offset] = to_word(&start);
                                                args[indexes.size] = size;
                                                return call_uninterrupted(call.number, args);
                                            });
    if (offset_pointer != nullptr && transferred > 0) *offset_pointer += transferred;
    return transferred;
}

long record_or_replay_mmap(const HostSyscall& call) {
    if ((call.args[3] & MAP_ANONYMOUS) != 0) return call.execute();
    const FileDescription* file = get_fd_table().find(call.get_fd(4));
    if (file == nullptr || !is_host_file(*file)) return call.execute();
    if (file->view.pack_offset != 0) {
        SyscallArgs args = call.args;
        args[4] = to_word(open_recorded_file(*file));
        const long result = reprise::raw_syscall(SYS_mmap, args);
        unrecorded_syscall(SYS_close, args[4]);
        return result;
    }
    // The patcher and the unwinder read more of a file than its code.
    const bool is_code = (call.args[2] & PROT_EXEC) != 0;
    record_file_range(call.get_fd(4), *file, is_code ? 0 : static_cast<off_t>(call.args[5]),
                      is_code ? to_end_of_file : page_ceil(call.args[1]));
    return call.execute();
}

}  // namespace reprise::stub
