// The locked instructions of a guest's files: every mutex, semaphore and atomic update has one.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "tracer/code/mapped_code.hpp"

namespace reprise {

struct LockSite {
    uint64_t offset;                  // in the file
    std::array<char, 2> first_bytes;  // to recognize the instruction
    std::array<char, 6> padding{};    // explicit, since the cache stores these bytes
};

// Those in the mapping, in order, but for the loader's and those of Go's runtime. Reprise scans each file
// once, and caches the result on disk.
std::span<const LockSite> find_lock_sites(const MappedCode::Mapping& mapping);

}  // namespace reprise
