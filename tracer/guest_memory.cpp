#include "tracer/guest_memory.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/uio.h>

#include <algorithm>
#include <cerrno>

namespace reprise {

void GuestMemory::open_proc_mem() {
    if (!file_) file_.reset(::open(fmt::format("/proc/{}/mem", task_).c_str(), O_RDWR | O_CLOEXEC));
}

size_t GuestMemory::read_some(GuestAddress from, std::span<std::byte> into) {
    const iovec local{into.data(), into.size()};
    const iovec remote{reinterpret_cast<void*>(from), into.size()};
    const ssize_t size = ::process_vm_readv(task_, &local, 1, &remote, 1, 0);
    if (size >= 0) return static_cast<size_t>(size);
    return errno == EFAULT ? 0 : peek(from, into);
}

size_t GuestMemory::peek(GuestAddress from, std::span<std::byte> into) {
    open_proc_mem();
    return static_cast<size_t>(
        std::max<ssize_t>(::pread(file_.get(), into.data(), into.size(), static_cast<off_t>(from)), 0));
}

void GuestMemory::read(GuestAddress from, std::span<std::byte> into) {
    if (read_some(from, into) != into.size()) throw BadAddress{};
}

void GuestMemory::write(GuestAddress to, std::span<const std::byte> bytes) {
    if (write_log_ != nullptr) write_log_->push_back({to, bytes.size()});
    const iovec local{const_cast<std::byte*>(bytes.data()), bytes.size()};
    const iovec remote{reinterpret_cast<void*>(to), bytes.size()};
    const ssize_t size = ::process_vm_writev(task_, &local, 1, &remote, 1, 0);
    if (size == std::ssize(bytes)) return;
    if (size >= 0 || errno == EFAULT || !overwrite(to, bytes)) throw BadAddress{};
}

bool GuestMemory::overwrite(GuestAddress to, std::span<const std::byte> bytes) {
    if (write_log_ != nullptr) write_log_->push_back({to, bytes.size(), true});
    open_proc_mem();
    return ::pwrite(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(to)) == std::ssize(bytes);
}

std::string GuestMemory::read_bytes(GuestAddress from, size_t size) {
    std::string bytes(size, '\0');
    read(from, std::as_writable_bytes(std::span(bytes)));
    return bytes;
}

std::string GuestMemory::read_string(GuestAddress from, size_t max_size) {
    std::string text;
    while (text.size() < max_size) {
        const GuestAddress next = from + text.size();
        const std::string part =
            read_bytes(next, std::min(page_size - value(next) % page_size, max_size - text.size()));
        const size_t end = part.find('\0');
        text.append(part, 0, end);
        if (end != std::string::npos) break;
    }
    return text;
}

}  // namespace reprise
