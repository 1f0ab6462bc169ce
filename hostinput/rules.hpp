// Which paths are the host's inputs, and what their content is.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "base/paths.hpp"
#include "base/sha256.hpp"

namespace reprise {

// Inclusive. A larger file is known by its identity alone.
constexpr uint64_t HOST_INPUT_CONTENT_LIMIT = uint64_t{32} << 20;

// Lets a container of strings be searched with a view.
struct PathHash {
    using is_transparent = void;
    size_t operator()(std::string_view path) const { return std::hash<std::string_view>()(path); }
};
using PathSet = std::unordered_set<std::string, PathHash, std::equal_to<>>;

// /proc, /sys, /dev and what is below them.
bool is_kernel_object(std::string_view path);

// Whether `path` is relative, or it or an ancestor is in `mutated`, whose paths are normalized.
bool guest_rebound(const PathSet& mutated, std::string_view path);

// The content of a directory. `names` may be in any order; `.` and `..` do not count.
Sha256Digest directory_content(std::vector<std::string> names);

}  // namespace reprise
