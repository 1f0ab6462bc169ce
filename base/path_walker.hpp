// Iterates over the components of a path and splices in symlink targets, as the kernel's path walk does. The
// caller looks each component up, so the file system may be real, generated or recorded.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>

namespace reprise {

constexpr int max_symlinks = 40;  // Linux's MAXSYMLINKS

// Every view that it returns is valid until the next follow_link().
class PathWalker {
public:
    enum class TrailingSlash : bool { drop, keep };

    explicit PathWalker(std::string_view path, int link_count = 0) : path_(path), link_count_(link_count) {}

    // Advances to the next component, which may be `.` or `..`.
    std::optional<std::string_view> next() {
        begin_ = std::min(path_.find_first_not_of('/', end_), path_.size());
        end_ = std::min(path_.find('/', begin_), path_.size());
        if (begin_ == end_) return std::nullopt;
        return get_unresolved().substr(0, end_ - begin_);
    }

    // The current component and its suffix.
    std::string_view get_unresolved() const { return std::string_view(path_).substr(begin_); }

    // What follows the current component: empty, or starting with a slash.
    std::string_view get_suffix() const { return std::string_view(path_).substr(end_); }

    // Whether more than a single slash follows the current component.
    bool has_remainder() const { return get_suffix().size() > 1; }

    int get_link_count() const { return link_count_; }

    // Replaces the current component with `target`. Returns false for ELOOP. For an absolute `target`, the
    // caller restarts at the root.
    [[nodiscard]] bool follow_link(std::string_view target, TrailingSlash trailing_slash) {
        if (++link_count_ > max_symlinks) return false;
        const bool keeps_suffix = has_remainder() || trailing_slash == TrailingSlash::keep;
        path_.replace(0, keeps_suffix ? end_ : path_.size(), target);
        begin_ = end_ = 0;
        return true;
    }

private:
    std::string path_;
    size_t begin_ = 0;
    size_t end_ = 0;
    int link_count_;
};

}  // namespace reprise
