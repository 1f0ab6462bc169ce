#include "detcore/preemption/preemption_plan.hpp"

namespace reprise {
namespace {

// For work that injects syscalls into a stopped thread.
void preserve_registers(Thread& thread, auto work) {
    Registers saved = thread.tracee.get_registers();
    work();
    saved.orig_rax = no_syscall;
    thread.tracee.set_registers(saved);
}

}  // namespace

PreemptionPlan::PreemptionPlan(const RunOptions& options, const Patcher& patcher) : patcher_(patcher) {
    if (!options.schedule_to_follow) return;
    preemptions_ = options.schedule_to_follow->forced_preemptions;
    for (const ForcedPreemption& preemption : preemptions_)
        if (preemption.point) planned_[{preemption.thread, preemption.after_event}] = &preemption;
}

const ForcedPreemption* PreemptionPlan::find_due(const Thread& thread) const {
    const auto due = planned_.find({thread.id, thread.state.event_count});
    return due != planned_.end() ? due->second : nullptr;
}

void PreemptionPlan::arm(Thread& thread, bool is_entering_user_code) {
    const uint64_t event_count = thread.state.event_count;
    if (const auto old = searches_.find(thread.id);
        is_entering_user_code && old != searches_.end() && old->second.preemption->after_event != event_count)
        try_end_search(thread);

    const ForcedPreemption* due = is_entering_user_code && !is_searching(thread) ? find_due(thread) : nullptr;
    if (due != nullptr && due->point)
        preserve_registers(thread, [&] {
            patcher_.remove_detours(thread.process.memory, thread.process.address_space->code,
                                    GuestAddress{due->point->address});
            searches_.emplace(thread.id,
                              Search{thread.process.address_space->id, due, {thread, *due->point}});
        });

    const auto next = planned_.upper_bound({thread.id, event_count});
    thread.state.checkpoint_event =
        next != planned_.end() && next->first.first == thread.id ? next->first.second : UINT64_MAX;
}

PointSearch::Progress PreemptionPlan::handle_fault(Thread& thread, const siginfo_t& fault) {
    const auto entry = searches_.find(thread.id);
    if (entry == searches_.end()) return PointSearch::Progress::unrelated;
    auto& [address_space_id, preemption, search] = entry->second;
    const PointSearch::Progress progress = search.handle_fault(fault);
    if (progress == PointSearch::Progress::found) {
        near_misses_.erase(preemption);
        searches_.erase(entry);
    } else if (const pid_t process = thread.process.host_pid;
               search.has_near_miss() && !near_misses_.contains(preemption)) {
        near_misses_[preemption] = {process, read_host_cpu_time(process)};
    }
    // A thread that traps on each pass is never interrupted outside the trampoline.
    if (progress == PointSearch::Progress::searching && planned_.empty()) {
        Registers registers = thread.tracee.get_registers();
        registers.rip = value(
            search.find_original_address(GuestAddress{registers.rip}).value_or(GuestAddress{registers.rip}));
        thread.tracee.set_registers(registers);
        try_end_search(thread);
    }
    return progress;
}

std::optional<size_t> PreemptionPlan::find_first_miss() const {
    if (near_misses_.empty()) return std::nullopt;
    return near_misses_.begin()->first - preemptions_.data();
}

bool PreemptionPlan::has_overrun_point() const {
    return std::ranges::any_of(near_misses_, [](const auto& entry) {
        constexpr int max_slowdown = 100;  // of a short loop, by the trampoline
        const auto& [preemption, miss] = entry;
        return (read_host_cpu_time(miss.process) - miss.cpu_time - std::chrono::milliseconds(500)) /
                   max_slowdown >
               std::chrono::nanoseconds(preemption->duration);
    });
}

PointSearch* PreemptionPlan::find_search(const Thread& thread) {
    const auto entry = searches_.find(thread.id);
    return entry != searches_.end() ? &entry->second.search : nullptr;
}

bool PreemptionPlan::try_end_search(Thread& thread) {
    Search& found = searches_.at(thread.id);
    if (found.address_space_id == thread.process.address_space->id) {
        if (!found.search.can_end_at(GuestAddress{thread.tracee.get_registers().rip})) return false;
        preserve_registers(thread, [&] { found.search.end(); });
    }
    searches_.erase(thread.id);
    return true;
}

}  // namespace reprise
