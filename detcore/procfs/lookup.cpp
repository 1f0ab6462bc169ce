#include "detcore/procfs/lookup.hpp"

#include <dirent.h>

#include "base/fields.hpp"
#include "base/path_walker.hpp"
#include "detcore/procfs/node.hpp"
#include "detcore/procfs/path_resolution.hpp"

namespace reprise::procfs {
namespace {

using Kind = Node::Kind;

const Node& get_root() {
    static const Node tree =
        make_overlay_directory("", {make_dev_directory(), make_proc_directory(), make_sys_directory()});
    return tree;
}

struct Step {
    const Node* node;
    LookupContext context;
    std::string path;
};

// Where a path leaves the tree, or ends.
struct WalkResult : Step {
    std::string rest;
    int links;
    long error;
};

// The directories that only lead to the emulated roots.
bool is_above_emulated_roots(const Step& step) { return step.path.empty() || step.path == "/dev"; }

std::optional<Step> step_into(const Step& from, std::string_view name) {
    for (const Node& child : from.node->children) {
        if (!name.starts_with(child.name)) continue;
        LookupContext context = from.context;
        const std::string_view digits = name.substr(child.name.size());
        const std::optional<int> number = parse_number<int>(digits);
        const bool matches = child.family == nullptr ? digits.empty()
                                                     : number && digits == std::to_string(*number) &&
                                                           child.family->select(context, *number);
        if (matches && (child.exists == nullptr || child.exists(context)))
            return Step{&child, context, fmt::format("{}/{}", from.path, name)};
    }
    return std::nullopt;
}

// The file description that a magic link refers to, if it is tracked.
const FileDescription* find_link_file(const Step& handle) {
    const FdTable descriptors = handle.context.thread->get_fd_table();
    if (handle.node->family != nullptr) return descriptors.find(Fd{handle.context.number});
    return handle.node->name == "cwd" ? &descriptors.get_cwd() : nullptr;
}

// The kernel follows a magic link, unless its target is a placeholder.
bool is_followed_here(const Step& step) {
    if (step.node->kind != Kind::magic_link) return step.node->kind == Kind::link;
    const FileDescription* file = find_link_file(step);
    return file != nullptr && is_proc_or_sys_file(*file);
}

WalkResult walk_tree(const Sources& sources, Thread& thread, std::string_view path, bool follow_symlink,
                     int links = 0) {
    std::vector<Step> steps{{&get_root(), {&sources, &thread}, ""}};
    PathWalker walker(path, links);
    while (const std::optional<std::string_view> component = walker.next()) {
        const std::string_view name = *component;
        const std::string_view whole = walker.get_unresolved();
        if (steps.back().node->kind != Kind::directory) return {steps.back(), std::string(whole), links, 0};
        if (name == ".." && steps.size() > 1) steps.pop_back();
        if (name == "." || name == "..") continue;

        std::optional<Step> next = step_into(steps.back(), name);
        if (!next)
            return {steps.back(), std::string(whole), links,
                    steps.back().node->falls_back_to_host ? 0 : -ENOENT};
        if (!is_followed_here(*next) || (!walker.has_remainder() && !follow_symlink)) {
            steps.push_back(std::move(*next));
            continue;
        }
        const std::string target = next->node->get_text(next->context);
        const bool is_followed = walker.follow_link(target, PathWalker::TrailingSlash::drop);
        links = walker.get_link_count();
        if (!is_followed) return {steps.back(), {}, links, -ELOOP};
        if (walker.get_unresolved().starts_with('/')) steps.resize(1);
    }
    return {steps.back(), {}, links, 0};
}

std::string get_host_path(const Step& step) {
    if (step.context.process == nullptr) return step.path;
    if (step.context.thread == nullptr) return "/proc/0";
    std::string_view below = std::string_view(step.path).substr(sizeof "/proc");
    take_until(below, '/');
    if (below.starts_with("task/")) {
        take_until(below, '/');
        take_until(below, '/');
    }
    return fmt::format("/proc/{}/{}", step.context.thread->tracee.id(), below);
}

// The placeholder supplies the type and owner and, for a text node, keeps the file offset.
std::string get_placeholder_path(const Step& step) {
    if (step.node->kind == Kind::text) return "/proc/version";
    if (step.node->kind == Kind::terminal) return "/proc/self/comm";
    if (step.node->kind != Kind::directory) return "/proc/self";
    if (step.context.process == nullptr) return "/proc";
    return step.context.thread != nullptr ? step.context.process->get_proc_path("") : "/proc/self/";
}

HostPath translate_to_host(const Sources& sources, const WalkResult& end, bool for_open) {
    std::string_view first = end.rest;
    const std::optional<pid_t> task = parse_number<pid_t>(take_until(first, '/'));
    if (task && sources.tasks.find_host_thread(*task) != nullptr) return {.error = -ENOENT};
    HostPath host{.path = fmt::format("{}/{}", get_host_path(end), end.rest),
                  .translation = {.changed = true, .kernel_object = true, .descriptor = Fd::none},
                  .resolved_guest_path = fmt::format("{}/{}", end.path, end.rest)};
    host.translation.uncontrolled = for_open && sources.host_queries.stat_file(AT_FDCWD, host.path, 0);
    if (host.translation.uncontrolled) sources.diagnostics.note_uncontrolled(host.resolved_guest_path);
    return host;
}

HostPath translate_magic_link(Thread& thread, const WalkResult& end) {
    const bool is_own = end.node->family != nullptr && end.context.thread->fd_table == thread.fd_table;
    return {get_host_path(end) + (end.rest.empty() ? "" : "/") + end.rest,
            {.changed = true, .descriptor = is_own && end.rest.empty() ? Fd{end.context.number} : Fd::none}};
}

uint8_t get_dirent_type(const Node& node) {
    if (node.kind == Kind::directory) return DT_DIR;
    if (node.kind == Kind::terminal) return DT_CHR;
    return node.kind == Kind::link || node.kind == Kind::magic_link ? DT_LNK : DT_REG;
}

}  // namespace

HostPath translate(const Sources& sources, Thread& thread, std::string_view path, bool follow_symlink,
                   bool for_open, int link_count) {
    const WalkResult end = walk_tree(sources, thread, path, follow_symlink, link_count);
    if (end.error != 0) return {.error = end.error};
    if (is_above_emulated_roots(end)) {
        const std::string plain = end.path + "/" + end.rest;
        HostPath host = resolve_path(sources, thread, plain, follow_symlink, for_open, end.links);
        host.translation.changed = true;
        if (host.resolved_guest_path.empty()) host.resolved_guest_path = plain;
        return host;
    }
    const Kind kind = end.node->kind;
    if (kind == Kind::magic_link && (follow_symlink || !end.rest.empty()))
        return translate_magic_link(thread, end);
    if (!end.rest.empty())
        return kind == Kind::directory ? translate_to_host(sources, end, for_open)
                                       : HostPath{.error = -ENOTDIR};
    const bool is_real = kind == Kind::passthrough || kind == Kind::magic_link;
    return {.path = is_real ? get_host_path(end) : get_placeholder_path(end),
            .translation = {.changed = true,
                            .kernel_object = true,
                            .generated = !is_real,
                            .descriptor = Fd::none},
            .resolved_guest_path = end.path};
}

std::optional<std::string> read_text(const Sources& sources, Thread& thread, std::string_view path) {
    const WalkResult end = walk_tree(sources, thread, path, true);
    if (end.node->kind != Kind::text) return std::nullopt;
    return end.node->get_text(end.context);
}

std::optional<std::string> read_link(const Sources& sources, Thread& thread, std::string_view path) {
    const WalkResult end = walk_tree(sources, thread, path, false);
    if (!is_above_emulated_roots(end) && end.node->kind == Kind::directory)
        sources.diagnostics.note_uncontrolled(path);
    if (get_dirent_type(*end.node) != DT_LNK || !end.rest.empty()) return std::nullopt;
    return end.node->get_text(end.context);
}

std::optional<std::vector<Entry>> list_entries(const Sources& sources, Thread& thread,
                                               std::string_view path) {
    const WalkResult end = walk_tree(sources, thread, path, true);
    if (end.error != 0) return std::vector<Entry>{};
    if (is_above_emulated_roots(end) || !end.rest.empty()) return std::nullopt;
    std::vector<Entry> entries{{".", DT_DIR}, {"..", DT_DIR}};
    for (const Node& child : end.node->children) {
        if (child.exists != nullptr && !child.exists(end.context)) continue;
        if (child.family == nullptr) {
            entries.push_back({std::string(child.name), get_dirent_type(child)});
            continue;
        }
        for (const int number : child.family->list(end.context))
            entries.push_back({fmt::format("{}{}", child.name, number), get_dirent_type(child)});
    }
    return entries;
}

}  // namespace reprise::procfs
