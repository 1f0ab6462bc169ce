// process_vm_readv and process_vm_writev. The real calls depend on the host's container profile and on Yama,
// which would not see the guests as each other's descendants.
#include <algorithm>
#include <array>
#include <climits>
#include <vector>

#include "detcore/syscalls/handlers.hpp"

namespace reprise::syscalls {
namespace {

// A position in a list of guest buffers.
class BufferCursor {
public:
    BufferCursor(Thread& caller, RemotePtr<const iovec> list, size_t count) : buffers_(count) {
        caller.process.memory.read(list.address, std::as_writable_bytes(std::span(buffers_)));
        advance(0);
    }

    GuestAddress get_address() const {
        return GuestAddress{reinterpret_cast<uint64_t>(buffers_[index_].iov_base) + offset_};
    }

    // The contiguous bytes that remain in the current page; zero at the end.
    size_t get_chunk_size() const {
        if (index_ == buffers_.size()) return 0;
        return std::min<size_t>(buffers_[index_].iov_len - offset_,
                                page_size - value(get_address()) % page_size);
    }

    void advance(size_t size) {
        for (offset_ += size; index_ < buffers_.size() && offset_ == buffers_[index_].iov_len; offset_ = 0)
            index_++;
    }

private:
    std::vector<iovec> buffers_;
    size_t index_ = 0;
    size_t offset_ = 0;
};

long copy_between_processes(GuestMemory& source, BufferCursor from, GuestMemory& target, BufferCursor to) {
    long copied = 0;
    std::array<std::byte, page_size> bytes;
    try {
        while (const size_t size = std::min(from.get_chunk_size(), to.get_chunk_size())) {
            source.read(from.get_address(), std::span(bytes).first(size));
            target.write(to.get_address(), std::span(bytes).first(size));
            from.advance(size);
            to.advance(size);
            copied += static_cast<long>(size);
        }
    } catch (const BadAddress&) {
        if (copied == 0) throw;
    }
    return copied;
}

class ProcessMemoryHandlers {
public:
    explicit ProcessMemoryHandlers(TaskTable& tasks) : tasks_(tasks) {}

    SyscallResult sys_process_vm_readv(Thread& thread, GuestId id, RemotePtr<const iovec> local,
                                       size_t local_count, RemotePtr<const iovec> remote, size_t remote_count,
                                       size_t flags) {
        if (flags != 0 || std::max(local_count, remote_count) > IOV_MAX) return -EINVAL;
        Process* other = find_live_process(id);
        if (other == nullptr) return -ESRCH;
        return copy_between_processes(other->memory, {thread, remote, remote_count}, thread.process.memory,
                                      {thread, local, local_count});
    }

    SyscallResult sys_process_vm_writev(Thread& thread, GuestId id, RemotePtr<const iovec> local,
                                        size_t local_count, RemotePtr<const iovec> remote,
                                        size_t remote_count, size_t flags) {
        if (flags != 0 || std::max(local_count, remote_count) > IOV_MAX) return -EINVAL;
        Process* other = find_live_process(id);
        if (other == nullptr) return -ESRCH;
        return copy_between_processes(thread.process.memory, {thread, local, local_count}, other->memory,
                                      {thread, remote, remote_count});
    }

private:
    Process* find_live_process(GuestId id) const {
        Thread* thread = tasks_.find_thread(id);
        Process* process = thread != nullptr ? &thread->process : tasks_.find_process(id);
        return process != nullptr && !process->exit_status ? process : nullptr;
    }

    TaskTable& tasks_;
};

}  // namespace

void add_process_memory_handlers(HandlerTable& table, TaskTable& tasks) {
    table.add<ProcessMemoryHandlers>(tasks);
}

}  // namespace reprise::syscalls
