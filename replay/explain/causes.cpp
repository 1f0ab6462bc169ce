#include "replay/explain/causes.hpp"

#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <set>
#include <utility>

#include "detcore/abi/syscall_types.hpp"
#include "replay/explain/symlink_retarget.hpp"
#include "replay/log/uncontrolled_kind.hpp"

namespace reprise {
namespace {

using Causes = std::vector<Cause>;

using Input = Cause::Input;

std::string describe_input(Input input) {
    switch (input) {
        case Input::standard_input: return "standard input";
        case Input::signal: return "a signal from outside";
        case Input::network: return "the network";
        case Input::host_process: return "a process of the host";
        default: std::unreachable();
    }
}

Causes make_external_cause(Input input) {
    return {{.kind = Cause::Kind::external_input, .input = input, .source = describe_input(input)}};
}
Causes make_network_cause(std::string_view peer) {
    Causes causes = make_external_cause(Input::network);
    causes.front().peer = peer;
    return causes;
}
Causes make_host_file_cause(HostFileChange file) {
    return {{.kind = Cause::Kind::host_file, .file = std::move(file)}};
}

// Causes evident from `event` alone. Signals and preemptions are asynchronous; other sources need the same
// request in both runs.
Causes find_event_source(const Event& event, const DivergenceEvidence& evidence) {
    if (event.source == Source::external_signal) return make_external_cause(Input::signal);
    if (event.call == call_preempted) return {{.kind = Cause::Kind::forced_preemption}};
    if (!evidence.same_request) return {};
    if (event.source == Source::standard_input) return make_external_cause(Input::standard_input);
    if (event.source == Source::network) return make_network_cause(event.peer);
    if (event.source == Source::uncontrolled ||
        (event.source == Source::host_file &&
         is_kernel_object_in_both(evidence.left.value(), evidence.right.value()))) {
        const std::string_view source = event.path.empty() ? get_syscall_name(event.call) : event.path;
        return {{.kind = Cause::Kind::uncontrolled, .source = std::string(source)}};
    }
    return {};
}

bool was_interrupted(const std::optional<Event>& event) {
    return event &&
           (event->result == -EINTR || (event->result >= interrupted && event->result <= restartable));
}

std::vector<ExternalEvent> get_external_signals(const RunSummary& run) {
    std::vector<ExternalEvent> signals = run.end.schedule.external_events;
    std::erase_if(signals, [](const ExternalEvent& external_event) {
        return external_event.kind != ExternalEvent::Kind::signal;
    });
    return signals;
}

// The source of the earliest external event that only one run had.
Causes find_first_external_difference(const Comparison& comparison) {
    const std::vector<ExternalEvent>& left = comparison.runs[0].end.schedule.external_events;
    const std::vector<ExternalEvent>& right = comparison.runs[1].end.schedule.external_events;
    const auto [one, other] = std::ranges::mismatch(left, right);
    if (one == left.end() && other == right.end()) return {};
    const bool is_left = other == right.end() || (one != left.end() && one->time_slice < other->time_slice);
    const ExternalEvent& event = is_left ? *one : *other;
    const std::vector<std::string>& peers = comparison.runs[is_left ? 0 : 1].end.schedule.peers;
    switch (event.kind) {
        case ExternalEvent::Kind::write_error:
        case ExternalEvent::Kind::standard_input: return make_external_cause(Input::standard_input);
        case ExternalEvent::Kind::signal: return make_external_cause(Input::signal);
        case ExternalEvent::Kind::live_process: return make_external_cause(Input::host_process);
        case ExternalEvent::Kind::rename_error: return {};
        default: return make_network_cause(event.target < peers.size() ? peers[event.target] : "");
    }
}

Causes find_event_causes(const Comparison& comparison, const DivergenceEvidence& evidence) {
    // The call that a signal ends comes before the signal's own event.
    if (was_interrupted(evidence.left) != was_interrupted(evidence.right) &&
        get_external_signals(comparison.runs[0]) != get_external_signals(comparison.runs[1]))
        return make_external_cause(Input::signal);
    for (const std::optional<Event>& event : {evidence.right, evidence.left}) {
        Causes causes = event ? find_event_source(*event, evidence) : Causes();
        if (causes.empty()) continue;
        // A poll has no single peer.
        if (causes.front().input == Input::network && causes.front().peer.empty())
            for (const Cause& cause : find_first_external_difference(comparison))
                causes.front().peer = cause.peer;
        return causes;
    }
    return {};
}

// The content of a guest-written file is covered by the digests of its writes, except for writes through a
// mapping. So a difference in it is blamed on the host only as a last resort.
bool is_certain(const DivergenceEvidence& evidence) {
    const Event& event = evidence.right.value();
    const bool own_bytes = event.source == Source::guest && evidence.left.value().source == Source::guest &&
                           (event.use == PathUse::read || event.use == PathUse::map);
    return evidence.file.value().is_confirmed && !own_bytes;
}

// Undo cannot remove a directory made by run 1 while it holds a host file. That file is the root cause.
HostFileChange find_root_change(const Comparison& comparison, const DivergenceEvidence& evidence) {
    const HostFileChange& found = evidence.file.value().file;
    if (found.change != FileChange::appeared || !evidence.left.value().rebound) return found;
    const auto inside = std::ranges::find_if(comparison.other_changes, [&](const HostFileChange& file) {
        return file.change == FileChange::appeared && file.path != found.path &&
               is_within(file.path, found.path);
    });
    return inside != comparison.other_changes.end() ? *inside : found;
}

// With identical events, a file can still differ at the end if the guest changed only part of it, or only
// renamed it.
Causes find_written_file_causes(const Comparison& comparison, const HostView& host) {
    std::set<std::string> names(comparison.differing_outputs.begin(), comparison.differing_outputs.end());
    for (const std::string& path : comparison.differing_outputs) names.insert(host.get_original_path(path));
    Causes causes;
    for (HostFileChange file : comparison.other_changes) {
        if (!names.contains(file.path)) continue;
        if (file.change == FileChange::metadata &&
            has_same_access(file.before.value().metadata, file.after.value().metadata))
            file.change = FileChange::content;
        causes.push_back(make_host_file_cause(std::move(file)).front());
    }
    return causes;
}

// Infers what another process did, in either run, to a `path` that the guest treated identically.
FileChange classify_output_change(const std::string& path, const HostView& left, const HostView& right) {
    const auto version_in = [&path](const HostView& host) {
        const auto found = host.get_written_state().find(path);
        return found != host.get_written_state().end() ? found->second : WrittenVersion{};
    };
    const WrittenVersion before = version_in(left);
    const WrittenVersion after = version_in(right);
    if (after.mode == 0 && right.existed_on_host(path) && !left.existed_on_host(path))
        return FileChange::appeared;
    if (before.mode == 0 || after.mode == 0) return FileChange::vanished;
    if (S_ISLNK(before.mode) || S_ISLNK(after.mode)) return FileChange::link;
    return before.digest == after.digest ? FileChange::metadata : FileChange::content;
}

// All other guest changes to a file are in its events, which matched.
Causes find_other_writer_causes(const Comparison& comparison, const HostView& left, const HostView& right) {
    Causes causes;
    for (const std::string& path : comparison.differing_outputs) {
        const FileChange change = classify_output_change(path, left, right);
        if (change == FileChange::content && comparison.runs[1].wrote_through_mapping) continue;
        causes.push_back({.kind = Cause::Kind::host_file,
                          .file = HostFileChange{path, change},
                          .evidence = Cause::Evidence::elimination});
    }
    return causes;
}

bool returns_resolved_path(const Event& event) {
    return event.call == SYS_getcwd || (event.use == PathUse::read_link && is_kernel_object(event.path));
}

bool is_cause_of(const SymlinkRetarget& retarget, const DivergenceEvidence& evidence) {
    if (!evidence.left || !evidence.right || evidence.left->call != evidence.right->call) return false;
    return returns_resolved_path(*evidence.right) ||
           retarget.explains(evidence.left->path, evidence.right->path);
}

bool is_cause_of(const SymlinkRetarget& retarget, const std::vector<std::string>& outputs) {
    return std::ranges::any_of(
               outputs, [&](const std::string& path) { return is_within(path, retarget.left_target); }) &&
           std::ranges::any_of(
               outputs, [&](const std::string& path) { return is_within(path, retarget.right_target); });
}

Causes find_symlink_causes(const Comparison& comparison, const std::optional<DivergenceEvidence>& evidence,
                           const HostView& left, const HostView& right) {
    const std::vector<SymlinkRetarget> retargets =
        find_symlink_retargets(comparison.other_changes, left, right);
    const auto retarget = std::ranges::find_if(retargets, [&](const SymlinkRetarget& each) {
        return evidence ? is_cause_of(each, *evidence) : is_cause_of(each, comparison.differing_outputs);
    });
    return retarget == retargets.end() ? Causes() : make_host_file_cause(retarget->link);
}

Causes find_setup_causes(const Comparison& comparison) {
    Causes causes;
    for (const SetupDifference& difference : comparison.setup_differences) {
        if (difference.is_guest_visible)
            causes.push_back(
                {.kind = Cause::Kind::external_input, .input = Input::setup, .source = difference.what});
    }
    return causes;
}

bool is_death_by_signal(const Event& event) {
    return event.call == call_exited && WIFSIGNALED(event.args[0]);
}

Causes find_external_event_causes(const Comparison& comparison,
                                  const std::optional<DivergenceEvidence>& evidence) {
    // Input that arrives at a different time shows as a different thread running, or as a different wait
    // result.
    if (!evidence || !evidence->left || !evidence->right) return {};
    const bool one_was_killed = is_death_by_signal(*evidence->left) || is_death_by_signal(*evidence->right);
    if (!evidence->same_request && evidence->left->thread == evidence->right->thread && !one_was_killed)
        return {};
    return find_first_external_difference(comparison);
}

Causes find_preemption_causes(const std::optional<DivergenceEvidence>& evidence) {
    if (!evidence || !evidence->after_forced_preemption) return {};
    return {{.kind = Cause::Kind::forced_preemption}};
}

Causes find_mtime_causes(const std::optional<DivergenceEvidence>& evidence) {
    if (!evidence || evidence->mtimes.empty()) return {};
    Cause cause{
        .kind = Cause::Kind::host_file, .file = evidence->mtimes.front(), .evidence = Cause::Evidence::mtime};
    // Directories are usually stat'ed incidentally, and sort last.
    for (const HostFileChange& alternative : std::span(evidence->mtimes).subspan(1))
        if (alternative.is_directory() == evidence->mtimes.front().is_directory())
            cause.alternatives.push_back(alternative.path);
    return {cause};
}

// Reads by path and failed syscalls are in the events, which matched.
Causes find_uncontrolled_causes(const Comparison& comparison) {
    Causes causes;
    for (const std::string& source : comparison.uncontrolled) {
        if (decode_uncontrolled_kind(source) != UncontrolledKind::untraced) continue;
        causes.push_back(
            {.kind = Cause::Kind::uncontrolled, .source = source, .evidence = Cause::Evidence::elimination});
    }
    return causes;
}

}  // namespace

std::vector<Cause> find_causes(const Comparison& comparison,
                               const std::optional<DivergenceEvidence>& evidence, const HostView& left,
                               const HostView& right) {
    Causes causes =
        evidence ? find_event_causes(comparison, *evidence) : find_written_file_causes(comparison, right);
    const bool has_file = evidence && evidence->file;
    if (causes.empty() && has_file && is_certain(*evidence))
        causes = make_host_file_cause(find_root_change(comparison, *evidence));
    if (causes.empty()) causes = find_setup_causes(comparison);
    if (causes.empty()) causes = find_symlink_causes(comparison, evidence, left, right);
    if (causes.empty() && !evidence) causes = find_other_writer_causes(comparison, left, right);
    if (causes.empty()) causes = find_preemption_causes(evidence);
    if (causes.empty()) causes = find_mtime_causes(evidence);
    if (causes.empty() && has_file) causes = make_host_file_cause(evidence->file->file);
    if (causes.empty()) causes = find_external_event_causes(comparison, evidence);
    if (causes.empty()) causes = find_uncontrolled_causes(comparison);
    if (causes.empty()) causes = {{.kind = Cause::Kind::unknown}};
    return causes;
}

}  // namespace reprise
