// Emulated process groups. The host's process groups are never changed.
#pragma once

#include "detcore/task/task_table.hpp"

namespace reprise {

// Null if there is no such group.
const Process* find_group_member(const TaskTable& tasks, GuestId group);

bool has_stopped_member(const TaskTable& tasks, GuestId group);

// No member has a parent, such as a shell, that could continue it.
bool is_orphaned(const TaskTable& tasks, GuestId group);

// The groups that may become orphaned when `process` exits.
std::set<GuestId> get_groups_orphaned_by_exit(const Process& process);

}  // namespace reprise
