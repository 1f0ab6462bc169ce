#include "detcore/task/task_table.hpp"

namespace reprise {

Thread* TaskTable::find_thread(GuestId id) const {
    const auto found = threads.find(id);
    return found != threads.end() ? found->second : nullptr;
}

Process* TaskTable::find_process(GuestId id) const {
    const auto found = processes.find(id);
    return found != processes.end() ? found->second.get() : nullptr;
}

Thread* TaskTable::find_host_thread(pid_t task) const {
    for (const auto& [id, thread] : threads)
        if (thread->tracee.id() == task) return thread;
    for (const auto& [id, process] : processes)
        if (process->host_pid == task && !process->threads.empty()) return process->threads.front().get();
    return nullptr;
}

pid_t TaskTable::get_host_id(GuestId id) const {
    if (id == GuestId::none) return 0;
    if (const Thread* thread = find_thread(id)) return thread->tracee.id();
    const Process* process = find_process(id);
    return process != nullptr && !process->exit_status ? process->host_pid : INT32_MAX;
}

void TaskTable::reap(Process& process) {
    if (process.parent != nullptr) {
        process.parent->children.erase(process.id);
        process.parent->waitable_children.erase(process.id);
        process.parent->state.has_children = !process.parent->children.empty();
    }
    ended_processes.push_back(std::move(processes.extract(process.id).mapped()));
}

bool has_zombie_attributes(const TaskTable& tasks, const Thread& caller, GuestId id) {
    const Process* process = tasks.find_process(id);
    return process != nullptr && process->exit_status &&
           caller.shared.settings.corrections.contains(Correction::zombie_attributes);
}

void set_parent(Process& child, Process* parent) {
    child.parent = parent;
    if (!child.exit_status) child.state.parent = parent != nullptr ? parent->id : init_pid;
    if (parent == nullptr) return;
    parent->children[child.id] = &child;
    parent->state.has_children = true;
}

}  // namespace reprise
