// The threads and processes of a run, by guest id.
#pragma once

#include <unordered_map>

#include "detcore/task/task.hpp"

namespace reprise {

// Guest ids lie above the highest that Linux assigns, so no host process can be mistaken for a guest.
constexpr GuestId command_parent_pid{5'000'000};
constexpr GuestId command_pid{5'000'001};
constexpr GuestId init_pid{1};

// The command's parent and init are no guests, but they exist, and each leads a group and a session.
inline bool is_live_ancestor(const SharedState& shared, GuestId id) {
    return (id == command_parent_pid || id == init_pid) &&
           shared.settings.corrections.contains(Correction::live_ancestors);
}

struct TaskTable {
    std::map<GuestId, std::unique_ptr<Process>> processes;  // zombies included
    std::unordered_map<GuestId, Thread*> threads;

    // Removed in this time slice. Handlers further up the stack may still refer to them.
    std::vector<std::unique_ptr<Thread>> ended_threads;
    std::vector<std::unique_ptr<Process>> ended_processes;

    GuestId last_id = command_parent_pid;
    uint64_t last_address_space_id = 0;
    uint64_t process_count = 0;  // since the run began, as is the next
    uint64_t thread_count = 0;

    std::optional<int> command_status;
    VirtualTime descendant_deadline = VirtualTime::never;  // for processes that outlive the command

    // Until its first exec the command's process runs Reprise's own code.
    bool has_command_started() const { return last_address_space_id != 0; }

    Thread* find_thread(GuestId id) const;
    Process* find_process(GuestId id) const;
    Thread* find_host_thread(pid_t task) const;

    // For syscall arguments: zero stays zero, and an id that no guest has becomes one that no host process
    // has.
    pid_t get_host_id(GuestId id) const;

    // Removes a zombie.
    void reap(Process& process);
};

// Whether `id` is a zombie, for which Linux still serves the calls on priorities, scheduling and limits. Its
// host process is gone, so a query reports the values of `caller`, and a change has no effect.
bool has_zombie_attributes(const TaskTable& tasks, const Thread& caller, GuestId id);

// A null `parent` makes `child` an orphan.
void set_parent(Process& child, Process* parent);

}  // namespace reprise
