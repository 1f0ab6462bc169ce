// Deadlock detection and reporting.
#pragma once

#include "detcore/events/unwinder.hpp"
#include "detcore/task/task_table.hpp"

namespace reprise {

// Whether a thread is blocked, as in pause(), on a signal that only a host process could send.
bool is_waiting_for_external_signal(const TaskTable& tasks);

// What each thread waits for, and with an `unwinder`, where.
std::string describe_deadlock(const TaskTable& tasks, const Unwinder* unwinder);

}  // namespace reprise
