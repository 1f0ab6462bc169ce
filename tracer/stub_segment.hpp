// The memory that the tracer shares with every guest process of a run: the stub, and its state.
#pragma once

#include <sys/types.h>

#include <memory>
#include <span>

#include "tracer/guest_address.hpp"
#include "tracer/stub/interface.hpp"
#include "tracer/tracee.hpp"

namespace reprise {

// Sets `registers` to those of a thread stopped at the syscall that `frame` describes.
void load_frame(Registers& registers, const StubFrame& frame);

// It is System V memory, since a guest can attach that without a free descriptor or a path.
class StubSegment {
public:
    StubSegment(std::span<const std::byte> image, size_t state_size);
    static size_t compute_size(size_t state_size);

    int id() const { return id_; }
    size_t size() const { return size_; }
    void* state() const { return start_.get() + STUB_STATE_OFFSET; }
    std::span<std::byte> pool() const { return {start_.get() + STUB_POOL_OFFSET, STUB_POOL_SIZE}; }

    GuestAddress get_entry_address(uint32_t StubExports::* entry) const {
        return GuestAddress{STUB_BASE} + exports_.*entry;
    }

    // Whether a thread at `address` is running the stub, on the stub's stack.
    bool is_in_stub(GuestAddress address) const;

    // System V memory is mapped a page at a time, which is half of a short process's faults. This makes the
    // code one page and the busiest state another, where the host allows. It can take milliseconds.
    void use_huge_pages() const;

    // Lets a guest that has changed its user attach it.
    void grant_access(uid_t user);

    // At the stop that ends an exec: has the new image attach the segment and jump to the stub's boot entry.
    void boot(Tracee& tracee) const;

    // For the child of a fork. Async-signal-safe; sets errno.
    bool attach_here() const;

private:
    struct Detach {
        void operator()(std::byte* start) const;
    };

    size_t size_;
    int id_;
    uid_t user_;
    std::unique_ptr<std::byte, Detach> start_;
    StubExports exports_{};
};

}  // namespace reprise
