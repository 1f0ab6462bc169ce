#include "detcore/fs/open_files.hpp"

#include "base/files.hpp"
#include "detcore/api/run_options.hpp"

namespace reprise {
namespace {

// Replaces the pipe's read end `reader` with an O_RDWR description.
long reopen_read_write(Thread& thread, int reader, unsigned flags) {
    const GuestAddress path_address = scratch_address;
    const std::string text = fmt::format("/proc/thread-self/fd/{}", reader);
    thread.process.memory.write(path_address, std::as_bytes(std::span(text.c_str(), text.size() + 1)));
    const long read_write_fd = thread.inject_syscall(SYS_open, {value(path_address), O_RDWR | O_NONBLOCK});
    if (read_write_fd < 0) return read_write_fd;
    thread.inject_syscall(
        SYS_dup3, {static_cast<uint64_t>(read_write_fd), static_cast<uint64_t>(reader), flags & O_CLOEXEC});
    return thread.inject_syscall(SYS_close, {static_cast<uint64_t>(read_write_fd)});
}

}  // namespace

void OpenFiles::remove_closed() {
    std::vector<Slot> slots(shared_.closed.begin(), shared_.closed.end());
    if (shared_.closed.full())
        for (const auto& [slot, entry] : states_) slots.push_back(slot);
    shared_.closed.clear();
    for (const Slot slot : slots) {
        const auto entry = states_.find(slot);
        if (entry != states_.end() && shared_.descriptions[slot].serial != entry->second.serial)
            states_.extract(entry).mapped().state->on_last_close();
    }
}

FileDescription& register_fd(Thread& thread, Fd fd, FileKind kind, unsigned flags, std::string_view path) {
    FileDescription* file =
        register_descriptor(thread.shared, thread.fd_table->get_slot(), fd, kind, flags, path);
    if (file == nullptr) throw RunEnded{ExitReason::refused, std::string(too_many_descriptors)};
    return *file;
}

long EmulatedFile::open(OpenFiles& open_files, Thread& thread, std::unique_ptr<EmulatedFile> emulated_file,
                        unsigned flags, OpenOptions options) {
    if ((flags & ~unsigned{O_CLOEXEC | O_NONBLOCK}) != 0) return -EINVAL;
    const RemotePtr<std::array<int, 2>> ends{scratch_address};
    if (const long result = thread.inject_syscall(SYS_pipe2, {value(ends.address), flags | O_NONBLOCK});
        result < 0)
        return result;
    const auto [reader, writer] = thread.read(ends);
    emulated_file->pipe_ = open_file(get_proc_fd_path(thread, Fd{reader}), O_RDWR | O_NONBLOCK);
    thread.inject_syscall(SYS_close, {static_cast<uint64_t>(writer)});
    if (const long error = options.writable ? reopen_read_write(thread, reader, flags) : 0) {
        thread.inject_syscall(SYS_close, {static_cast<uint64_t>(reader)});
        return error;
    }

    FileDescription& file = register_fd(thread, Fd{reader}, FileKind::emulated, flags, options.path);
    file.writable = options.writable;
    file.kernel_object = !options.path.empty();
    emulated_file->file_ = &file;
    emulated_file->serial_ = file.serial;
    emulated_file->shared_ = &thread.shared;
    emulated_file->channels_ = file.channels;
    open_files.attach(file, std::move(emulated_file));
    return reader;
}

void EmulatedFile::set_ready(bool ready) {
    if (!pipe_) return;
    if (ready && level_ == FillLevel::empty) shared_->time_slice.activity |= channels_;
    set_level(ready ? FillLevel::partial : FillLevel::empty);
}

void EmulatedFile::set_readiness(Readiness readiness) {
    if (!pipe_ || file_->serial != serial_) return;
    // An edge-triggered epoll reports EPOLLOUT only after the pipe has been full.
    if (!std::exchange(was_writable_, readiness.writable) && readiness.writable) set_level(FillLevel::full);
    const bool is_readable = readiness.readable || readiness.hung_up;
    set_level(!is_readable ? FillLevel::empty : readiness.writable ? FillLevel::partial : FillLevel::full);
    file_->hung_up = readiness.hung_up;
    shared_->time_slice.activity |= channels_;
}

void EmulatedFile::set_level(FillLevel level) {
    if (level == level_) return;
    static std::array<char, 65536> bytes;  // contents are irrelevant
    if (std::exchange(level_, level) != FillLevel::empty)
        while (::read(pipe_.get(), bytes.data(), bytes.size()) == std::ssize(bytes)) continue;
    const size_t size = level == FillLevel::full ? bytes.size() : level == FillLevel::partial ? 1 : 0;
    while (size > 0 && ::write(pipe_.get(), bytes.data(), size) == std::ssize(bytes)) continue;
}

}  // namespace reprise
