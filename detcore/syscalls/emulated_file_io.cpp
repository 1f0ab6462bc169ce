// Syscalls on descriptors that the tracer emulates.
#include <bit>
#include <climits>

#include "detcore/dispatch/handler_helpers.hpp"
#include "detcore/syscalls/handlers.hpp"
#include "detcore/terminal/terminals.hpp"

namespace reprise::syscalls {
namespace {

struct GuestBuffer {
    GuestAddress address;
    size_t size;
};

// Returns nullopt unless `count` is in [0, IOV_MAX].
std::optional<std::vector<GuestBuffer>> read_iovecs(Thread& thread, RemotePtr<const iovec> first, int count) {
    if (count < 0 || count > IOV_MAX) return std::nullopt;
    std::vector<GuestBuffer> buffers(static_cast<size_t>(count));
    thread.process.memory.read(first.address, std::as_writable_bytes(std::span(buffers)));
    return buffers;
}

// Returns an error, or zero when all is written. WaitState::transferred_count counts the bytes.
long write_remaining(Thread& thread, EmulatedFile& emulated_file, const FileDescription& file,
                     std::span<const GuestBuffer> buffers) {
    uint64_t& bytes_written = thread.state.wait.transferred_count;
    uint64_t start = 0;
    for (const auto& [address, size] : buffers) {
        while (bytes_written - start < size) {
            const size_t done = bytes_written - start;
            const std::string bytes =
                thread.process.memory.read_bytes(address + done, std::min(size - done, page_size));
            const long result = emulated_file.write(thread, file, bytes);
            if (result < 0) return result;
            add_to_digest(thread.shared, bytes.data(), static_cast<size_t>(result));
            bytes_written += static_cast<size_t>(result);
        }
        start += size;
    }
    return 0;
}

class EmulatedFileHandlers {
public:
    EmulatedFileHandlers(OpenFiles& open_files, Terminals& terminals)
        : open_files_(open_files), terminals_(terminals) {}

    SyscallResult sys_read(Thread& thread, Fd fd, RemotePtr<void> to, size_t size) {
        return with_emulated_file(thread, fd, PathUse::read,
                                  [&](EmulatedFile& emulated_file, const FileDescription& file) {
                                      return emulated_file.read(thread, file, to.address, size);
                                  });
    }

    // Reads at most the size of the scratch area, which is a valid short read.
    SyscallResult sys_readv(Thread& thread, Fd fd, RemotePtr<const iovec> first, int count) {
        const auto buffers = read_iovecs(thread, first, count);
        if (!buffers) return -EINVAL;
        const std::span<std::byte> scratch = thread.shared.scratch;
        size_t capacity = 0;
        for (const GuestBuffer& buffer : *buffers)
            capacity += std::min(buffer.size, scratch.size() - capacity);
        if (capacity == 0) return 0;
        const SyscallResult syscall_result = sys_read(thread, fd, {scratch_address}, capacity);
        std::span<const std::byte> rest =
            scratch.first(static_cast<size_t>(std::max(syscall_result.result, 0L)));
        for (const auto& [address, size] : *buffers) {
            const std::span part = rest.first(std::min(size, rest.size()));
            thread.process.memory.write(address, part);
            rest = rest.subspan(part.size());
        }
        return syscall_result;
    }

    SyscallResult sys_write(Thread& thread, Fd fd, RemotePtr<void> from, size_t size) {
        const GuestBuffer buffer{from.address, size};
        return write_buffers(thread, fd, {&buffer, 1});
    }

    SyscallResult sys_writev(Thread& thread, Fd fd, RemotePtr<const iovec> first, int count) {
        const auto buffers = read_iovecs(thread, first, count);
        return buffers ? write_buffers(thread, fd, *buffers) : -EINVAL;
    }

    SyscallResult sys_ioctl(Thread& thread, Fd fd, unsigned request, RemotePtr<void> argument) {
        return with_emulated_file(thread, fd, PathUse::query_metadata,
                                  [&](EmulatedFile& emulated_file, const FileDescription& /*file*/) {
                                      return emulated_file.handle_ioctl(thread, request, argument.address);
                                  });
    }

    SyscallResult sys_open(Thread& thread, RemotePtr<const char> /*name*/, OpenFlags /*flags*/,
                           Mode /*mode*/) {
        return open_terminal(thread);
    }
    SyscallResult sys_creat(Thread& thread, RemotePtr<const char> /*name*/, Mode /*mode*/) {
        return open_terminal(thread);
    }
    SyscallResult sys_openat(Thread& thread, Fd /*base*/, RemotePtr<const char> /*name*/, OpenFlags /*flags*/,
                             Mode /*mode*/) {
        return open_terminal(thread);
    }
    SyscallResult sys_openat2(Thread& thread, Fd /*base*/, RemotePtr<const char> /*name*/,
                              RemotePtr<const open_how> /*how*/, size_t /*size*/) {
        return open_terminal(thread);
    }

private:
    // Calls operation(EmulatedFile&, const FileDescription&) and attributes the event to that file.
    template <typename Act>
    SyscallResult with_emulated_file(Thread& thread, Fd fd, PathUse use, Act operation) {
        auto* emulated_file = find_file_state<EmulatedFile>(open_files_, thread, fd);
        if (emulated_file == nullptr) return get_bad_fd_error(thread, fd);
        const FileDescription& file = *thread.get_fd_table().find(fd);
        set_event_description(thread.shared, file, use);
        return operation(*emulated_file, file);
    }

    SyscallResult write_buffers(Thread& thread, Fd fd, std::span<const GuestBuffer> buffers) {
        return with_emulated_file(
            thread, fd, PathUse::write, [&](EmulatedFile& emulated_file, const FileDescription& file) {
                SyscallResult syscall_result = write_remaining(thread, emulated_file, file, buffers);
                if (syscall_result.result == -EAGAIN) syscall_result = wait_until_readable(thread, file);
                const auto bytes_written = static_cast<long>(thread.state.wait.transferred_count);
                return syscall_result.kind == SyscallResult::Kind::result && bytes_written > 0
                           ? bytes_written
                           : syscall_result;
            });
    }

    long open_terminal(Thread& thread) {
        const auto [device, flags] = thread.state.wait.terminal;
        return terminals_.open(thread, device, flags);
    }

    OpenFiles& open_files_;
    Terminals& terminals_;
};

}  // namespace

void add_emulated_file_handlers(HandlerTable& table, OpenFiles& open_files, Terminals& terminals) {
    table.add<EmulatedFileHandlers>(open_files, terminals);
}

}  // namespace reprise::syscalls
