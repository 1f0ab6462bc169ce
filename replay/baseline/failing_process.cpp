#include "replay/baseline/failing_process.hpp"

#include <sys/wait.h>

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "replay/recording/recorder.hpp"

namespace reprise {
namespace {

int to_shell_status(int wait_status) {
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

std::vector<ProcessSpan> list_ancestry(const RunSummary& run, GuestId id) {
    std::vector<ProcessSpan> ancestry;
    for (const ProcessSpan& process : run.processes | std::views::reverse) {
        if (process.id != id) continue;
        ancestry.push_back(process);
        id = process.parent;
    }
    return ancestry;
}

}  // namespace

std::unordered_set<GuestId> get_process_subtree(const RunSummary& run, GuestId id) {
    std::unordered_set<GuestId> subtree{id};
    for (const ProcessSpan& process : run.processes)
        if (subtree.contains(process.parent)) subtree.insert(process.id);
    return subtree;
}

void FailingProcessFinder::add(const Event& event, GuestId process) {
    std::vector<EventRange>& ranges = ranges_[process];
    if (ranges.empty() || ranges.back().last + 1 != event.index) ranges.push_back({event.index});
    ranges.back().last = event.index;
    if (event.call != call_exited) last_active_process_ = process;
}

uint64_t FailingProcessFinder::count_events_after(GuestId process, uint64_t event) const {
    const auto ranges = ranges_.find(process);
    if (ranges == ranges_.end()) return 0;
    uint64_t count = 0;
    for (const auto [first, last] : ranges->second)
        if (first > event) count += last - first + 1;
    return count;
}

// A child may fail without consequence, as `grep -q` does. Its parent then continues with its own work.
bool FailingProcessFinder::has_failed_parent(const RunSummary& run, const ProcessSpan& child,
                                             const ProcessSpan& parent) const {
    const int status = child.status.value_or(0);
    if (status == 0 || child.last_event > parent.last_event) return false;
    if (is_crash_status(status)) return true;
    const bool starts_another_child = std::ranges::any_of(run.processes, [&](const ProcessSpan& sibling) {
        return sibling.parent == parent.id && sibling.first_event > child.last_event;
    });
    const bool has_same_status = to_shell_status(status) == to_shell_status(parent.status.value_or(0));
    // A parent that fails often kills its remaining children.
    if (!has_same_status && (starts_another_child || WIFSIGNALED(status))) return false;

    uint64_t subtree_event_count = 0;
    for (const GuestId process : get_process_subtree(run, child.id))
        subtree_event_count += count_events_after(process, 0);
    return subtree_event_count >= count_events_after(parent.id, child.last_event);
}

const ProcessSpan* FailingProcessFinder::find_failing_child(const RunSummary& run,
                                                            const ProcessSpan& parent) const {
    if (parent.status.value_or(0) == 0) return nullptr;
    const ProcessSpan* latest = nullptr;
    for (const ProcessSpan& child : run.processes | std::views::reverse) {
        if (&child == &parent) break;
        if (child.parent == parent.id && (latest == nullptr || child.last_event > latest->last_event) &&
            has_failed_parent(run, child, parent))
            latest = &child;
    }
    return latest;
}

FailurePoint FailingProcessFinder::find(const RunSummary& run) const {
    if (run.processes.empty()) return {};
    if (run.end.ending != ExitReason::finished)
        return {list_ancestry(run, last_active_process_), run.end.events};
    const ProcessSpan* process = run.processes.data();
    while (const ProcessSpan* child = find_failing_child(run, *process)) process = child;
    return {list_ancestry(run, process->id), process->last_event};
}

}  // namespace reprise
