#include "detcore/task/process_groups.hpp"

namespace reprise {
namespace {

// The command is a job of whoever started Reprise.
bool ties_group_to_session(const Process& process) {
    if (process.exit_status) return false;
    if (process.id == command_pid) return process.session == command_parent_pid;
    const Process* parent = process.parent;
    return parent != nullptr && parent->group != process.group && parent->session == process.session;
}

template <typename Predicate>
const Process* find_member(const TaskTable& tasks, GuestId group, Predicate matches) {
    for (const auto& [id, process] : tasks.processes)
        if (process->group == group && matches(*process)) return process.get();
    return nullptr;
}

}  // namespace

const Process* find_group_member(const TaskTable& tasks, GuestId group) {
    return find_member(tasks, group, [](const Process& /*any*/) { return true; });
}

bool has_stopped_member(const TaskTable& tasks, GuestId group) {
    return find_member(tasks, group, [](const Process& process) {
               return process.stopped && !process.exit_status;
           }) != nullptr;
}

bool is_orphaned(const TaskTable& tasks, GuestId group) {
    return find_member(tasks, group, ties_group_to_session) == nullptr;
}

std::set<GuestId> get_groups_orphaned_by_exit(const Process& process) {
    std::set<GuestId> groups;
    if (ties_group_to_session(process)) groups.insert(process.group);
    for (const auto& [id, child] : process.children)
        if (ties_group_to_session(*child)) groups.insert(child->group);
    return groups;
}

}  // namespace reprise
