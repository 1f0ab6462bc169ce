// The on-disk layout of recorded files in a replay. Freestanding: the stub includes it too.
//
// Recorded files are numbered from 1. Each is either a file in the replay directory, named by its decimal
// number, or part of the pack file, since creating and unlinking dominate the cost of a small file. The pack
// starts with an array of 64-bit offsets indexed by number; 0 means not in the pack.
#pragma once

#include <cstdint>

namespace reprise {

constexpr const char* pack_file_name = "pack";
constexpr uint32_t max_recorded_files = 1U << 24;
constexpr uint64_t pack_content_start = max_recorded_files * sizeof(uint64_t);

// For a larger file, only the ranges that the guest uses are recorded.
constexpr uint64_t max_fully_recorded_size = 32 << 20;

}  // namespace reprise
