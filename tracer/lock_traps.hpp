// Breakpoints on all the locked instructions of one address space, for as long as this object lasts.
// Nothing else may read or patch the code meanwhile, and the address space must not be copied.
#pragma once

#include <string>

#include "tracer/breakpoint.hpp"
#include "tracer/code/mapped_code.hpp"

namespace reprise {

class LockTraps {
public:
    LockTraps(GuestMemory& memory, const MappedCode& code);
    LockTraps(const LockTraps&) = delete;
    LockTraps& operator=(const LockTraps&) = delete;
    ~LockTraps();

    bool contains(GuestAddress site) const;
    char get_replaced_byte(GuestAddress site) const { return find(site)->replaced; }

    // Disable and re-enable the breakpoint at `site`.
    void disable(GuestAddress site);
    void enable(GuestAddress site);

private:
    struct Trap {
        GuestAddress site;
        char replaced;
    };

    const Trap* find(GuestAddress site) const;

    GuestMemory& memory_;
    std::vector<Trap> traps_;  // in order
    // original bytes, one entry for each cluster of traps
    std::vector<std::pair<GuestAddress, std::string>> originals_;
};

}  // namespace reprise
