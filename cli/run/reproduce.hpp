// The `reprise run` command that makes one run of an analysis again.
#pragma once

#include <span>

#include "cli/run/run_flags.hpp"
#include "replay/analyze/finding.hpp"

namespace reprise {

// The NAME of each `-e NAME=VALUE`.
std::vector<std::string> list_assigned_variables(const RunFlags& flags);

// `arguments` are those of `reprise analyze`, which `flags` was parsed from. The command goes into reports,
// so it has `-e NAME` for each `-e NAME=VALUE`.
std::vector<std::string> make_repro_command(std::span<const std::string> arguments, const RunFlags& flags,
                                            RunOptions baseline_options, const Finding& finding);

}  // namespace reprise
