// Paths as text. Nothing here looks at the disk.
#pragma once

#include <string>
#include <string_view>

namespace reprise {

// Drops `.` components and repeated or trailing slashes. Keeps `..`, whose meaning depends on symlinks.
std::string normalize_path(std::string_view path);

std::string join_path(std::string_view directory, std::string_view name);

// `path` must be normalized and absolute. The root is its own parent.
std::string_view get_parent_path(std::string_view path);

// Whether `path` is `directory` or below it. Both must be normalized.
constexpr bool is_within(std::string_view path, std::string_view directory) {
    return path.starts_with(directory) &&
           (path.size() == directory.size() || path[directory.size()] == '/' || directory == "/");
}

}  // namespace reprise
