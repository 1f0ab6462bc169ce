#include "base/paths.hpp"

#include <algorithm>

#include "base/fields.hpp"

namespace reprise {

std::string normalize_path(std::string_view path) {
    std::string normalized = path.starts_with('/') ? "/" : "";
    while (!path.empty()) {
        const std::string_view component = take_until(path, '/');
        if (component.empty() || component == ".") continue;
        if (!normalized.empty() && normalized.back() != '/') normalized += '/';
        normalized += component;
    }
    return normalized;
}

std::string join_path(std::string_view directory, std::string_view name) {
    std::string path(directory);
    if (!path.ends_with('/')) path += '/';
    return path.append(name);
}

std::string_view get_parent_path(std::string_view path) {
    return path.substr(0, std::max<size_t>(path.rfind('/'), 1));
}

}  // namespace reprise
