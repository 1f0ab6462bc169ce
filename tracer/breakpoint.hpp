// An int3 in a guest's code, for as long as this object lasts.
#pragma once

#include "tracer/guest_memory.hpp"

namespace reprise {

constexpr char int3 = '\xcc';

class Breakpoint {
public:
    Breakpoint(GuestMemory& memory, GuestAddress address) : memory_(memory), address_(address) {
        is_set_ = memory.read_some(address, std::as_writable_bytes(std::span(&replaced_, 1))) == 1 &&
                  memory.overwrite(address, std::as_bytes(std::span(&int3, 1)));
    }
    Breakpoint(const Breakpoint&) = delete;
    Breakpoint& operator=(const Breakpoint&) = delete;
    ~Breakpoint() {
        if (is_set_) memory_.overwrite(address_, std::as_bytes(std::span(&replaced_, 1)));
    }

    bool is_at(GuestAddress address) const { return is_set_ && address == address_; }

private:
    GuestMemory& memory_;
    GuestAddress address_;
    char replaced_ = 0;
    bool is_set_ = false;
};

}  // namespace reprise
