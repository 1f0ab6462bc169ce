// Recorded files: a recording run saves them, and a replay opens them instead of the host's files.
#pragma once

#include "detcore/stub/fs/path.hpp"

namespace reprise::stub {

// The file that an open resolved to. In a replay, `fd` is still a placeholder.
struct OpenedFile {
    Fd fd;
    unsigned flags;
    const Path& path;
    const FileStatus& host;
    Inode& inode;
    bool is_new = false;
    bool is_image = false;
};

// In a run that is neither recorded nor replayed, these two do nothing.
void attach_recorded_file(const OpenedFile& opened, FileDescription& file);
void attach_recorded_image(const OpenedFile& opened);

// From now on, the reads, writes and readiness of `file` are recorded results.
void use_recorded_results(FileDescription& file);
inline bool uses_recorded_results(const FileDescription* file) {
    return file != nullptr && file->uses_recorded_results;
}

// A regular file with content that the guest did not put there.
inline bool is_host_file(const FileDescription& file) { return file.view.recorded_file != 0; }

// Call before the guest uses `size` bytes of a host file. A negative `offset` means the file position.
void record_file_range(Fd fd, const FileDescription& file, off_t offset, uint64_t size);

// Whether it has changed since the guest opened it, in a way that a replay's descriptor will not show.
bool differs_from_recorded_file(Fd fd, const FileDescription& file);

// In a replay, replaces a read of up to `size` bytes from a packed file with move(offset in the pack, size).
// A negative `offset` means the file position.
template <typename Move>
long read_from_pack(Fd fd, const FileDescription& file, off_t offset, uint64_t size, Move move) {
    const uint64_t start = to_word(offset >= 0 ? offset : unrecorded_syscall(SYS_lseek, fd, 0, SEEK_CUR));
    const uint64_t end = get_inode(file).recorded_file.size;
    const long transferred =
        start < end ? move(file.view.pack_offset + start, std::min(size, end - start)) : 0;
    if (offset < 0 && transferred > 0) unrecorded_syscall(SYS_lseek, fd, transferred, SEEK_CUR);
    return transferred;
}

// For such a file, a descriptor of the stub's that can be mapped.
long open_recorded_file(const FileDescription& file);

void record_before_truncate(Fd base, const char* name);
void truncate_recorded_file(const char* name, off_t size);

}  // namespace reprise::stub
