// Which processes may run at the same time: those that share no writable memory.
#pragma once

#include "detcore/task/task_table.hpp"

namespace reprise {

class SchedulingGroups {
public:
    explicit SchedulingGroups(const TaskTable& tasks) : tasks_(tasks) {}

    // `process` has mapped `object` shared. If any of its mappers can write to it, they all become one group.
    // True if it shares that group with another mapper.
    bool add_mapping(Process& process, uint64_t object, bool may_write);

    bool has_writer(uint64_t object) const;

private:
    std::vector<Process*> find_mappers(uint64_t object) const;

    const TaskTable& tasks_;
};

}  // namespace reprise
