#include "replay/explain/divergence_finder.hpp"

#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <set>

#include "replay/explain/mtime_tracker.hpp"

namespace reprise {
namespace {

constexpr size_t context_event_count = 3;

EventText to_event_text(const Event& event) {
    return {event.index,           event.thread, event.number, std::string(get_syscall_name(event.call)),
            describe_event(event), event.digest, event.call};
}

// An exec logs each image that it opens, and then itself; if it fails, with the path that it failed at.
bool is_same_request(const Event& left, const Event& right) {
    if (left.thread != right.thread) return false;
    if (is_exec(left) && is_exec(right) && (left.result == 0) != (right.result == 0)) return true;
    if (left.path != right.path || left.path2 != right.path2) return false;
    if (left.call == call_image || right.call == call_image)
        return (left.call == call_image || is_exec(left)) && (right.call == call_image || is_exec(right));
    return left.call == right.call && left.args == right.args;
}

class LockstepComparer {
public:
    LockstepComparer(RunHistory& left, RunHistory& right) : left_(left), right_(right) {}

    std::optional<DivergenceEvidence> run() {
        for (;; ++matched_) {
            const Event* left = left_.next_event();
            const Event* right = right_.next_event();
            if (left == nullptr && right == nullptr) return std::nullopt;
            if (left == nullptr || right == nullptr || left->fingerprint != right->fingerprint)
                return collect_evidence(left, right);
            if (MtimeTracker::is_relevant(*left, *right))
                mtimes_.add(right_.get_process(right->thread), *left, *right);
            if (right->call == call_preempted) preempted_.insert(right_.get_process(right->thread));
            recent_[matched_ % recent_.size()] = *right;
        }
    }

private:
    DivergenceEvidence collect_evidence(const Event* left, const Event* right) const {
        DivergenceEvidence evidence;
        Divergence& divergence = evidence.divergence;
        if (left != nullptr) divergence.left = to_event_text(evidence.left.emplace(*left));
        if (right != nullptr) divergence.right = to_event_text(evidence.right.emplace(*right));
        for (uint64_t i = matched_ - std::min(matched_, recent_.size()); i < matched_; ++i)
            divergence.before.push_back(to_event_text(recent_[i % recent_.size()]));
        divergence.ancestry = (right != nullptr ? right_ : left_).get_ancestry(divergence.get_event().thread);

        evidence.same_request = left != nullptr && right != nullptr && is_same_request(*left, *right);
        if (evidence.same_request)
            evidence.file =
                find_changed_file({*left, left_.get_host_view()}, {*right, right_.get_host_view()});
        const std::vector<GuestId> processes = get_involved_processes(left, right);
        evidence.after_forced_preemption =
            std::ranges::any_of(processes, [this](GuestId process) { return preempted_.contains(process); });
        evidence.mtimes = find_mtime_changes(processes);
        return evidence;
    }

    std::vector<GuestId> get_involved_processes(const Event* left, const Event* right) const {
        std::vector<GuestId> processes;
        if (left != nullptr) processes.push_back(left_.get_process(left->thread));
        if (right != nullptr) processes.push_back(right_.get_process(right->thread));
        // A different thread runs if the previous one blocked on something else, or for longer.
        if (matched_ > 0 && (left == nullptr || right == nullptr || left->thread != right->thread))
            processes.push_back(right_.get_process(recent_[(matched_ - 1) % recent_.size()].thread));
        return processes;
    }

    std::vector<HostFileChange> find_mtime_changes(const std::vector<GuestId>& processes) const {
        std::vector<HostFileChange> files;
        for (const MtimeRead& mtime_read : mtimes_.get_reads(processes)) {
            HostFileChange file = find_mtime_change({mtime_read.left, left_.get_host_view()},
                                                    {mtime_read.right, right_.get_host_view()});
            if (std::ranges::find(files, file.path, &HostFileChange::path) == files.end())
                files.push_back(std::move(file));
        }
        return files;
    }

    RunHistory& left_;
    RunHistory& right_;
    MtimeTracker mtimes_;
    std::set<GuestId> preempted_;
    std::array<Event, context_event_count> recent_;
    uint64_t matched_ = 0;
};

}  // namespace

std::optional<DivergenceEvidence> find_divergence(RunHistory& left, RunHistory& right) {
    std::optional<DivergenceEvidence> evidence = LockstepComparer(left, right).run();
    left.read_to_end();
    right.read_to_end();
    if (!evidence) return evidence;

    if (evidence->file) add_hashes(evidence->file->file, left.get_host_view(), right.get_host_view());
    for (HostFileChange& file : evidence->mtimes)
        add_hashes(file, left.get_host_view(), right.get_host_view());
    for (const RunHistory* history : {&left, &right}) {
        if (const Stack* stack = history->find_stack(evidence->divergence.get_event().index))
            evidence->divergence.stack = *stack;
    }
    return evidence;
}

}  // namespace reprise
