// One address space of a guest, read and written by the tracer.
#pragma once

#include <sys/types.h>

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/unique_fd.hpp"
#include "tracer/guest_address.hpp"

namespace reprise {

// The guest passed an address that it cannot access. The syscall returns EFAULT.
struct BadAddress {};

struct WrittenRange {
    GuestAddress start;
    uint64_t size;
    bool ignores_protection = false;
};

class GuestMemory {
public:
    // `task` is any live thread of the address space.
    explicit GuestMemory(pid_t task) : task_(task) {}
    void set_task(pid_t task) { task_ = task; }

    // Opens /proc/PID/mem now. It goes on working after the guest changes its uid or stops being
    // dumpable, when neither opening it nor process_vm_readv does.
    void open_proc_mem();

    // These respect the guest's page protections, and throw BadAddress.
    void read(GuestAddress from, std::span<std::byte> into);
    void write(GuestAddress to, std::span<const std::byte> bytes);
    std::string read_bytes(GuestAddress from, size_t size);
    std::string read_string(GuestAddress from, size_t max_size);

    template <typename T>
    T read(GuestAddress from) {
        T object;
        read(from, std::as_writable_bytes(std::span(&object, 1)));
        return object;
    }

    template <typename T>
    void store(GuestAddress to, const T& object) {
        write(to, std::as_bytes(std::span(&object, 1)));
    }

    // Reads as many bytes as are mapped. Returns the count.
    size_t read_some(GuestAddress from, std::span<std::byte> into);

    // The same, whatever the protections. Unlike process_vm_readv, it leaves copy-on-write pages shared.
    size_t peek(GuestAddress from, std::span<std::byte> into);

    // Writes whatever the protections, as a debugger does. False for unmapped or shared read-only pages.
    bool overwrite(GuestAddress to, std::span<const std::byte> bytes);

    // Appends each later write of the tracer to `log`. Null turns that off.
    void set_write_log(std::vector<WrittenRange>* log) { write_log_ = log; }

private:
    pid_t task_;
    std::vector<WrittenRange>* write_log_ = nullptr;
    UniqueFd file_;
};

}  // namespace reprise
