#include "detcore/procfs/path_resolution.hpp"

#include "base/path_walker.hpp"
#include "detcore/procfs/lookup.hpp"

namespace reprise::procfs {

HostPath resolve_path(const Sources& sources, Thread& thread, std::string_view guest_path,
                      bool follow_symlink, bool for_open, int link_count) {
    std::string resolved;
    PathWalker walker(guest_path, link_count);
    bool is_redirected = false;
    while (const std::optional<std::string_view> component = walker.next()) {
        const std::string_view part = *component;
        if (part == ".") continue;
        if (part == "..") {
            resolved.resize(resolved.empty() ? 0 : resolved.rfind('/'));
            continue;
        }
        const std::string next = fmt::format("{}/{}", resolved, part);
        const std::string with_rest = walker.has_remainder() ? next + std::string(walker.get_suffix()) : next;
        if (is_emulated_root(next))
            return translate(sources, thread, with_rest, follow_symlink, for_open, walker.get_link_count());

        const std::string host = sources.paths.to_host(next);
        is_redirected |= host != next;
        const std::optional<std::string> target =
            follow_symlink || walker.has_remainder() ? sources.host_queries.read_link(host) : std::nullopt;
        if (!target) {
            // The kernel will fail here too, and a later `..` must not hide that.
            const bool lookup_failed = walker.has_remainder() && errno != EINVAL;
            resolved = lookup_failed ? with_rest : next;
            if (lookup_failed) break;
        } else if (!walker.follow_link(sources.paths.to_guest(*target), PathWalker::TrailingSlash::drop)) {
            return {.error = -ELOOP};
        } else if (target->starts_with('/')) {
            resolved.clear();
        }
    }
    const bool is_device = is_within(resolved, "/dev") && !is_within(resolved, "/dev/shm");
    return {resolved.empty() ? "/" : sources.paths.to_host(resolved),
            {.changed = is_redirected, .kernel_object = is_device, .descriptor = Fd::none}};
}

}  // namespace reprise::procfs
