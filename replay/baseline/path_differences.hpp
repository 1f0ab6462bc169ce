// Pairs the paths of two input profiles, and finds those whose state differs.
#pragma once

#include <string>
#include <vector>

#include "replay/baseline/input_profile.hpp"

namespace reprise {

struct PathDifference {
    FileChange change;
    PathInput before;
    PathInput after;
    std::vector<std::string> added;  // names in a listing
    std::vector<std::string> removed;
};

// A path that only one run accessed is not a difference: the runs may simply have done different work.
std::vector<PathDifference> find_path_differences(const InputProfile& before, const InputProfile& after);

// `path` relative to the working directory of `run` if it is within that, and otherwise unchanged.
std::string to_relative_path(const std::string& path, const InputProfile& run);

}  // namespace reprise
