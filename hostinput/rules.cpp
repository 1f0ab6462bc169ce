#include "hostinput/rules.hpp"

#include <algorithm>

namespace reprise {

bool is_kernel_object(std::string_view path) {
    if (!path.starts_with('/')) return false;
    while (path.starts_with('/') || path.starts_with("./")) path.remove_prefix(1);
    const std::string_view top = path.substr(0, path.find('/'));
    return top == "proc" || top == "sys" || top == "dev";
}

bool guest_rebound(const PathSet& mutated, std::string_view path) {
    if (!path.starts_with('/')) return true;
    if (mutated.empty()) return false;
    const std::string normalized = normalize_path(path);
    for (std::string_view ancestor = normalized;; ancestor = get_parent_path(ancestor)) {
        if (mutated.contains(ancestor)) return true;
        if (ancestor == "/") return false;
    }
}

Sha256Digest directory_content(std::vector<std::string> names) {
    static constexpr std::string_view separator("\0", 1);
    std::ranges::sort(names);
    Sha256 hash;
    hash.update("directory").update(separator);
    for (const std::string& name : names)
        if (name != "." && name != "..") hash.update(name).update(separator);
    return hash.finish();
}

}  // namespace reprise
