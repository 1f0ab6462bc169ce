// Resource limits of a guest, and how users write them: limits.conf and --limit.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace reprise {

// Zero leaves a limit alone.
struct Limits {
    uint64_t mem_mb = 0;    // address space of each process
    uint64_t nproc = 0;     // live processes and threads of the guest
    uint64_t nofile = 0;    // open descriptors of each process
    uint64_t fsize_mb = 0;  // size of any file written
    uint64_t cpu = 0;       // seconds of each process
    bool operator==(const Limits&) const = default;
};

constexpr uint64_t mebibyte = uint64_t{1} << 20;

// The largest value whose size in bytes fits in 63 bits.
constexpr uint64_t max_mebibytes = INT64_MAX / mebibyte;

// The largest value whose nanoseconds fit in 63 bits. The kernel converts without a check, and would kill
// early.
constexpr uint64_t max_cpu_seconds = INT64_MAX / 1'000'000'000;

// Reads `key = value` lines. An Error gives `file_name`, the line and the cause.
Limits parse_limits(std::string_view text, std::string_view file_name);
Limits read_limits(const std::string& path);

// `limits`, overridden by the KEY=VALUE arguments of --limit.
Limits override_limits(Limits limits, std::span<const std::string> assignments);

// The limits that are set, as the lines of a limits.conf.
std::string format_limits(const Limits& limits);

}  // namespace reprise
