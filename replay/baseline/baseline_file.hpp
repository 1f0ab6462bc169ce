// A baseline: the input profile of a passing run, stored for comparison with a later one. See
// docs/formats.md.
#pragma once

#include <optional>
#include <string>

#include "replay/baseline/input_profile.hpp"
#include "replay/log/block_file.hpp"

namespace reprise {

constexpr FileFormat baseline_format{.magic = "REPRISE BASELINE\n", .name = "Reprise baseline", .version = 2};

// Throws an Error if `file` is truncated, damaged or from a newer release.
InputProfile read_baseline(const std::string& file);

// Replaces `file` atomically. `previous` is the baseline that it held.
void write_baseline(const std::string& file, InputProfile profile,
                    const std::optional<InputProfile>& previous);

}  // namespace reprise
