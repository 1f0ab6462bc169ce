// /proc/PID and /proc/PID/task/TID.
#include "base/fields.hpp"
#include "detcore/abi/inode_table.hpp"
#include "detcore/abi/mount_table.hpp"
#include "detcore/process/pid_fd.hpp"
#include "detcore/procfs/proc_net.hpp"
#include "detcore/procfs/proc_pid_files.hpp"

namespace reprise::procfs {
namespace {

std::vector<int> list_processes(const LookupContext& context) {
    std::vector<int> ids;
    ids.reserve(context.sources->tasks.processes.size());
    for (const auto& [id, process] : context.sources->tasks.processes) ids.push_back(value(id));
    return ids;
}

// A non-leader thread is not listed, but can be looked up.
bool select_process(LookupContext& context, int number) {
    const GuestId id{number};
    context.thread = context.sources->tasks.find_thread(id);
    context.process =
        context.thread != nullptr ? &context.thread->process : context.sources->tasks.find_process(id);
    if (context.process == nullptr) return false;
    context.is_task = context.process->id != id;
    if (context.thread == nullptr && !context.process->threads.empty())
        context.thread = context.process->threads.front().get();
    return true;
}

std::vector<int> list_tasks(const LookupContext& context) {
    std::vector<int> ids;
    ids.reserve(context.process->threads.size());
    for (const auto& thread : context.process->threads) ids.push_back(value(thread->id));
    if (ids.empty()) ids.push_back(value(context.process->id));
    return ids;
}

bool select_task(LookupContext& context, int number) {
    if (context.thread == nullptr) return GuestId{number} == context.process->id;
    context.thread = context.sources->tasks.find_thread(GuestId{number});
    context.is_task = true;
    return context.thread != nullptr && &context.thread->process == context.process;
}

std::vector<int> list_descriptors(const LookupContext& context) {
    std::vector<int> numbers;
    if (context.thread != nullptr)
        context.thread->get_fd_table().for_each(
            [&](Fd fd, DescriptorEntry& /*entry*/) { numbers.push_back(value(fd)); });
    return numbers;
}

bool select_descriptor(LookupContext& context, int number) {
    context.number = number;
    return context.thread != nullptr && context.thread->get_fd_table().find(Fd{number}) != nullptr;
}

constexpr NumberedNodes processes{list_processes, select_process};
constexpr NumberedNodes tasks{list_tasks, select_task};
constexpr NumberedNodes open_descriptors{list_descriptors, select_descriptor};

bool is_alive(const LookupContext& context) { return context.thread != nullptr; }
bool has_ended(const LookupContext& context) { return context.thread == nullptr; }

std::string get_fd_link_target(const LookupContext& context, Fd fd, const FileDescription& file) {
    const Sources& sources = *context.sources;
    const std::string_view opened_as = get_path(sources.shared, file);
    if (is_proc_or_sys_file(file)) return std::string(opened_as);
    if (const auto* emulated_file = sources.open_files.find<EmulatedFile>(file))
        return emulated_file->get_link_target();
    const std::string proc_path = get_proc_fd_path(*context.thread, fd);
    const std::string target = sources.host_queries.read_link(proc_path).value_or(std::string(opened_as));
    if (!target.starts_with("pipe:[") && !target.starts_with("socket:["))
        return sources.paths.to_guest(target);
    Inode& inode = get_fd_inode(*context.sources, *context.thread, fd);
    return fmt::format("{}[{}]", target.substr(0, target.find('[')),
                       assign_inode_number(sources.shared, inode, {}));
}

std::string get_descriptor_target(const LookupContext& context) {
    return get_fd_link_target(context, Fd{context.number},
                              *context.thread->get_fd_table().find(Fd{context.number}));
}

std::string get_cwd_target(const LookupContext& context) {
    return get_fd_link_target(context, Fd::cwd, context.thread->get_fd_table().get_cwd());
}

std::string get_exe_target(const LookupContext& context) {
    const auto target =
        context.sources->host_queries.read_link(fmt::format("/proc/{}/exe", context.thread->tracee.id()));
    return target ? context.sources->paths.to_guest(*target) : context.process->program;
}

std::string format_pid_line(const Sources& sources, const FileDescription& file) {
    const auto* pid_fd = sources.open_files.find<PidFd>(file);
    if (pid_fd == nullptr) return {};
    const GuestId id = pid_fd->get_process_id();
    const bool exists = sources.tasks.find_process(id) != nullptr || is_live_ancestor(sources.shared, id);
    return fmt::format("Pid:\t{}\n", exists ? value(id) : -1);
}

std::string format_fdinfo(const LookupContext& context) {
    const std::string real = read_host_proc_file(context, fmt::format("fdinfo/{}", context.number));
    const FileDescription& file = *context.thread->get_fd_table().find(Fd{context.number});
    const int flags = parse_number<int>(find_labeled_value(real, "flags:\t"), 8).value_or(0);
    SharedState& shared = context.sources->shared;
    const bool has_mount_ids = context.is_corrected(Correction::mount_ids);
    return fmt::format("pos:\t{}\nflags:\t0{:o}\nmnt_id:\t{}\n{}", find_labeled_value(real, "pos:\t"),
                       (flags & ~O_NONBLOCK) | (file.nonblocking ? O_NONBLOCK : 0),
                       find_mount_id(has_mount_ids ? get_path(shared, file) : ""),
                       format_pid_line(*context.sources, file));
}

// All children are attributed to the first thread.
std::string format_children(const LookupContext& context) {
    std::string text;
    if (is_alive(context) && context.thread == context.process->threads.front().get())
        for (const auto& [id, child] : context.process->children) text += fmt::format("{} ", value(id));
    return text;
}

std::string format_mounts(const LookupContext& /*place*/) {
    std::string text;
    for (const auto& [source, point, type] : mount_table)
        text += fmt::format("{} {} {} rw,relatime 0 0\n", source.data(), point.data(), type.data());
    return text;
}

std::string format_mountinfo(const LookupContext& /*place*/) {
    std::string text;
    for (int id = 1; const auto& [source, point, type] : mount_table) {
        text += fmt::format("{} 1 1:{} / {} rw,relatime - {} {} rw\n", id, id, point.data(), type.data(),
                            source.data());
        id++;
    }
    return text;
}

std::vector<Node> make_task_nodes() {
    constexpr std::string_view whole_range = "         0          0 4294967295\n";
    return {
        make_conditional_node(is_alive, make_passthrough_node("auxv")),
        make_text_node("cgroup", "0::/\n"),
        make_text_node("children", format_children),
        make_conditional_node(is_alive, make_passthrough_node("cmdline")),
        make_conditional_node(has_ended, make_text_node("cmdline", "")),
        make_conditional_node(is_alive, make_passthrough_node("comm")),
        make_conditional_node(has_ended, make_text_node("comm", format_process_name)),
        make_conditional_node(is_alive, make_passthrough_node("coredump_filter")),
        make_text_node("cpuset", "/\n"),
        make_conditional_node(is_alive, make_magic_link_node("cwd", get_cwd_target)),
        make_conditional_node(is_alive, make_passthrough_node("environ")),
        make_conditional_node(is_alive, make_magic_link_node("exe", get_exe_target)),
        make_directory_node(
            "fd", {make_numbered_node(open_descriptors, make_magic_link_node("", get_descriptor_target))}),
        make_directory_node("fdinfo",
                            {make_numbered_node(open_descriptors, make_text_node("", format_fdinfo))}),
        make_text_node("gid_map", whole_range),
        make_text_node("io", format_process_io),
        make_text_node("limits", format_process_limits),
        make_text_node("loginuid", "4294967295"),
        make_text_node("maps", format_process_maps),
        make_conditional_node(is_alive, make_passthrough_node("mem")),
        make_text_node("mountinfo", format_mountinfo),
        make_text_node("mounts", format_mounts),
        make_proc_net_directory(),
        make_conditional_node(is_alive, make_passthrough_node("oom_adj")),
        make_text_node("oom_score", "666\n"),
        make_conditional_node(is_alive, make_passthrough_node("oom_score_adj")),
        make_conditional_node(is_alive, make_link_node("root", "/")),
        make_text_node("smaps", format_process_smaps),
        make_conditional_node(is_alive, make_text_node("smaps_rollup", format_process_smaps_rollup)),
        make_text_node("stat", format_process_stat),
        make_text_node("statm", format_process_statm),
        make_text_node("status", format_process_status),
        make_text_node("uid_map", whole_range),
        make_text_node("wchan", "0"),
    };
}

}  // namespace

Inode& get_fd_inode(const Sources& sources, const Thread& thread, Fd fd) {
    const std::optional<FileStatus> host =
        sources.host_queries.stat_file(AT_FDCWD, get_proc_fd_path(thread, fd), 0);
    Inode* inode = find_or_add_inode(sources.shared.inodes, host.value_or(FileStatus{}));
    if (inode == nullptr) throw RunEnded{ExitReason::refused, std::string(too_many_inodes)};
    return *inode;
}

Node make_process_directories() {
    Node process = make_overlay_directory("", make_task_nodes());
    process.children.push_back(make_directory_node("task", {make_numbered_node(tasks, process)}));
    return make_numbered_node(processes, std::move(process));
}

}  // namespace reprise::procfs
