// Assembles trampolines in the pool: a copy of a detour's path, then a jump to the stub.
#pragma once

#include <optional>
#include <vector>

#include "tracer/code/patch_target.hpp"
#include "tracer/code/site.hpp"

namespace reprise {

class Trampolines {
public:
    explicit Trampolines(const PatchTarget& target) : target_(target) {}

    // For a site with a detour. Empty if the pool is full or out of reach.
    std::optional<GuestAddress> assemble(const Site& site, GuestAddress address);

    std::optional<GuestAddress> find_original_address(GuestAddress address) const;

private:
    // From here up to the next, the pool stands for this instruction.
    struct Origin {
        size_t offset;
        GuestAddress original;
    };

    std::optional<GuestAddress> assemble_in_pool(GuestAddress pool, const Site& site, GuestAddress address);

    PatchTarget target_;
    size_t used_ = 0;
    std::vector<Origin> origins_;
};

}  // namespace reprise
