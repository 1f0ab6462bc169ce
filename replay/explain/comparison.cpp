#include "replay/explain/comparison.hpp"

#include <sys/wait.h>

#include <algorithm>
#include <iterator>

#include "replay/explain/causes.hpp"
#include "replay/explain/setup_differences.hpp"

namespace reprise {
namespace {

bool have_same_end(const RunEnd& left, const RunEnd& right) {
    return left.ending == right.ending && left.status == right.status && left.out == right.out &&
           left.err == right.err;
}

// Whether `event` differs only because its run was terminated externally.
bool is_truncation(const std::optional<Event>& event, const RunEnd& end) {
    if (!end.is_truncated()) return false;
    if (!event || event->index > end.interrupted_after.value_or(UINT64_MAX)) return true;
    const auto ends_runs = [](uint64_t signal) {
        return signal == SIGKILL || signal == SIGXCPU || signal == SIGPIPE;
    };
    if (event->call == call_exited) return WIFSIGNALED(event->args[0]) && ends_runs(WTERMSIG(event->args[0]));
    return (event->call == call_signal && ends_runs(event->args[0])) ||
           (end.output_closed && event->result == -EPIPE);
}

bool was_truncated_first(const std::optional<DivergenceEvidence>& evidence, const RunEnd& left,
                         const RunEnd& right) {
    if (!evidence) return left.is_truncated() || right.is_truncated();
    return is_truncation(evidence->left, left) || is_truncation(evidence->right, right);
}

// Removes the causes from `other_changes`, and adds the mtime changes that were not blamed.
void separate_causes(Comparison& comparison, const std::optional<DivergenceEvidence>& evidence) {
    std::vector<HostFileChange>& others = comparison.other_changes;
    PathSet blamed;
    for (const Cause& cause : comparison.causes) {
        if (!cause.file) continue;
        blamed.insert({cause.file->path, cause.file->directory});
        if (cause.evidence != Cause::Evidence::mtime) continue;
        std::ranges::copy_if(evidence.value().mtimes, std::back_inserter(others),
                             [](const HostFileChange& file) { return !file.is_directory(); });
    }
    std::erase_if(others, [&blamed](const HostFileChange& other) { return blamed.contains(other.path); });
    std::ranges::stable_sort(others, {}, &HostFileChange::path);
    const auto same_path = [](const auto& one, const auto& other) { return one.path == other.path; };
    others.erase(std::unique(others.begin(), others.end(), same_path), others.end());
}

}  // namespace

Comparison compare_logs(const std::string& first_log, const std::string& second_log) {
    RunHistory left(first_log);
    RunHistory right(second_log);
    const std::optional<DivergenceEvidence> evidence = find_divergence(left, right);

    Comparison comparison{
        .runs = {left.get_summary(), right.get_summary()},
        .other_changes = find_host_changes(left.get_host_view(), right.get_host_view()),
        .setup_differences = find_setup_differences(left.get_summary().setup, right.get_summary().setup)};
    const RunEnd& left_end = left.get_summary().end;
    const RunEnd& right_end = right.get_summary().end;
    if (left_end.lists_written_files && right_end.lists_written_files)
        comparison.differing_outputs = find_differing_outputs(left.get_host_view().get_written_state(),
                                                              right.get_host_view().get_written_state());
    std::ranges::set_union(left_end.uncontrolled, right_end.uncontrolled,
                           std::back_inserter(comparison.uncontrolled));

    if (!evidence && have_same_end(left_end, right_end) && !left_end.is_truncated() &&
        comparison.differing_outputs.empty()) {
        comparison.verdict = Verdict::matched;
    } else if (was_truncated_first(evidence, left_end, right_end)) {
        comparison.verdict = Verdict::no_result;
        comparison.differing_outputs.clear();
    } else {
        if (evidence) comparison.divergence = evidence->divergence;
        comparison.causes = find_causes(comparison, evidence, left.get_host_view(), right.get_host_view());
        comparison.verdict =
            comparison.causes.front().file ? Verdict::infrastructure_error : Verdict::diverged;
        separate_causes(comparison, evidence);
    }
    return comparison;
}

std::string_view to_string(Verdict verdict) {
    constexpr std::array names{"matched", "diverged", "no_result", "infrastructure_error"};
    return names.at(static_cast<size_t>(verdict));
}

std::string_view to_string(FileChange change) {
    constexpr std::array names{"content", "appeared", "vanished", "listing", "link", "metadata"};
    return names.at(static_cast<size_t>(change));
}

std::string_view to_string(Cause::Kind kind) {
    constexpr std::array names{"host_file", "external_input", "forced_preemption", "uncontrolled", "unknown"};
    return names.at(static_cast<size_t>(kind));
}

}  // namespace reprise
