#include "detcore/task/scheduling_groups.hpp"

#include <set>

namespace reprise {
namespace {

bool can_any_write(const std::vector<Process*>& mappers, uint64_t object) {
    return std::ranges::any_of(
        mappers, [&](const Process* mapper) { return mapper->address_space->shared_objects.at(object); });
}

}  // namespace

std::vector<Process*> SchedulingGroups::find_mappers(uint64_t object) const {
    std::vector<Process*> mappers;
    for (const auto& [id, process] : tasks_.processes)
        if (process->address_space && process->address_space->shared_objects.contains(object))
            mappers.push_back(process.get());
    return mappers;
}

bool SchedulingGroups::has_writer(uint64_t object) const {
    return can_any_write(find_mappers(object), object);
}

bool SchedulingGroups::add_mapping(Process& process, uint64_t object, bool may_write) {
    process.address_space->shared_objects[object] |= may_write;
    const std::vector<Process*> mappers = find_mappers(object);
    if (mappers.size() == 1 || !can_any_write(mappers, object)) return false;

    std::set<uint64_t> merged;
    for (const Process* mapper : mappers) merged.insert(mapper->state.scheduling_group);
    for (const auto& [id, member] : tasks_.processes)
        if (!member->exit_status && merged.contains(member->state.scheduling_group))
            member->state.scheduling_group = *merged.begin();
    return true;
}

}  // namespace reprise
