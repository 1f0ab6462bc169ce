#include "cli/report/comparison_json.hpp"

#include <sys/wait.h>

#include "base/text.hpp"
#include "cli/report/report_json.hpp"
#include "replay/explain/setup_differences.hpp"

namespace reprise {
namespace {

void put_exact_path(ReportJson& object, std::string_view path) {
    object["path"] = path;
    for (std::string_view rest = path; !rest.empty(); rest.remove_prefix(get_utf8_length(rest))) {
        if (get_utf8_length(rest) > 0) continue;
        object["path_hex"] = to_hex(path);
        return;
    }
}

ReportJson file_state_to_json(const std::optional<ObservedFile>& state) {
    if (!state) return nullptr;
    const FileMetadata& metadata = state->metadata;
    ReportJson object{{"dev", metadata.dev},
                      {"ino", metadata.ino},
                      {"size", metadata.size},
                      {"mtime_sec", metadata.mtime_sec},
                      {"mtime_nsec", metadata.mtime_nsec},
                      {"mode", metadata.mode},
                      {"uid", metadata.uid},
                      {"gid", metadata.gid}};
    if (state->content) object["content"] = to_hex(*state->content);
    if (!state->target.empty()) object["target"] = state->target;
    return object;
}

ReportJson file_change_to_json(const HostFileChange& file, std::string_view kind = "host_file") {
    ReportJson object{{"kind", kind}};
    put_exact_path(object, file.path);
    object["change"] = to_string(file.change);
    object["before"] = file_state_to_json(file.before);
    object["after"] = file_state_to_json(file.after);
    if (!file.guest_path.empty()) object["reached_as"] = file.guest_path;
    if (!file.added.empty()) object["added"] = file.added;
    if (!file.removed.empty()) object["removed"] = file.removed;
    if (!file.directory.empty()) object["folder"] = file.directory;
    return object;
}

ReportJson cause_to_json(const Cause& cause) {
    ReportJson object =
        cause.file ? file_change_to_json(*cause.file) : ReportJson{{"kind", to_string(cause.kind)}};
    if (!cause.source.empty()) object["source"] = cause.source;
    if (!cause.peer.empty()) object["peer"] = cause.peer;
    if (!cause.alternatives.empty()) object["rivals"] = cause.alternatives;
    return object;
}

ReportJson divergence_to_json(const std::optional<Divergence>& divergence) {
    if (!divergence) return nullptr;
    const EventText& event = divergence->get_event();
    const auto text = [](const std::optional<EventText>& side) {
        return side ? ReportJson(side->text) : ReportJson();
    };
    const auto process_json = [](const ProcessSpan& process) {
        return ReportJson{{"pid", value(process.id)}, {"command", process.command}};
    };
    return {{"event", event.index},
            {"dtid", value(event.thread)},
            {"syscall", event.number},
            {"call", event.call},
            {"command", divergence->ancestry.empty() ? std::vector<std::string>()
                                                     : divergence->ancestry.front().command},
            {"ancestry", to_json_array(divergence->ancestry, process_json)},
            {"left", text(divergence->left)},
            {"right", text(divergence->right)},
            {"stack", stack_to_json(divergence->stack)}};
}

ReportJson input_differences_to_json(const InputComparison& inputs) {
    ReportJson list = ReportJson::array();
    for (const InputGroup& group : inputs.groups) {
        for (const PathDifference& file : group.files) {
            const bool is_beside_cause =
                group.role == InputRole::cause && file.after.path != group.cause_path;
            ReportJson& object = list.emplace_back(ReportJson{{"kind", to_string(Cause::Kind::host_file)}});
            put_exact_path(object, to_relative_path(file.after.path, inputs.after));
            object["change"] = to_string(file.change);
            object["role"] = to_string(is_beside_cause ? InputRole::candidate : group.role);
            if (group.is_package) object["package"] = group.name;
            if (!file.added.empty()) object["added"] = file.added;
            if (!file.removed.empty()) object["removed"] = file.removed;
        }
        for (const SetupDifference& setting : group.settings)
            list.push_back({{"kind", to_string(Cause::Kind::external_input)},
                            {"path", nullptr},
                            {"change", setting.left == unset_value    ? "appeared"
                                       : setting.right == unset_value ? "vanished"
                                                                      : "content"},
                            {"role", to_string(group.role)},
                            {"source", setting.what}});
    }
    return list;
}

// Describes the comparison in the keys of Hermit's verdict. Every event is compared, and none is normalized.
ReportJson comparison_policy_to_json(const Comparison& comparison) {
    return {{"strictness", "canonical"},
            {"display_name", "RepriseEvents"},
            {"compare_logs", true},
            {"compare_io_buffers", true},
            {"log_scope", "full_trace"},
            {"record_envelope", "all_records_v1"},
            {"virtualize_time", get_timing(comparison.runs[1].setup) == Timing::virtual_time},
            {"strip_lines", false},
            {"canonicalize_addresses", false},
            {"full_trace", true},
            {"exact_remainder", true},
            {"stripped_prefixes", ReportJson::array()},
            {"canonicalizations", ReportJson::array()},
            {"ignore_lines", false},
            {"skip_commit", false},
            {"skip_detlog", false}};
}

std::string format_verdict_document(const Comparison& comparison, bool has_status,
                                    const InputComparison* inputs = nullptr) {
    const RunSummary& last = comparison.runs[1];
    const int status = last.end.status;
    const bool host_at_fault = !comparison.causes.empty() && comparison.causes.front().file;
    const auto difference_json = [](const SetupDifference& difference) {
        return ReportJson{{"what", difference.what}, {"left", difference.left}, {"right", difference.right}};
    };
    const bool has_verdict = comparison.verdict != Verdict::no_result;
    ReportJson document{
        {"verified", comparison.verdict == Verdict::matched},
        {"bitwise_parity", comparison.verdict == Verdict::matched},
        {"verdict", to_string(comparison.verdict)},
        {"comparison", has_verdict ? comparison_policy_to_json(comparison) : ReportJson()},
        {"compared_log_messages",
         has_verdict ? ReportJson{{"left", comparison.runs[0].end.events}, {"right", last.end.events}}
                     : ReportJson()},
        {"guest_exit_code", has_status && WIFEXITED(status) ? ReportJson(WEXITSTATUS(status)) : ReportJson()},
        {"guest_signal", has_status && WIFSIGNALED(status) ? ReportJson(WTERMSIG(status)) : ReportJson()},
        {"seed", has_fresh_entropy(last.setup) ? ReportJson() : ReportJson(last.setup.rng_seed)},
        {"sched_seed", last.setup.sched_seed},
        {"epoch", format_epoch(last.setup)},
        {"timing", to_string(get_timing(last.setup))},
        {"infrastructure_error",
         host_at_fault ? file_change_to_json(comparison.causes.front().file.value(), "host_input_changed")
                       : ReportJson()},
        {"first_divergence", divergence_to_json(comparison.divergence)},
        {"causes", to_json_array(comparison.causes, cause_to_json)},
        {"other_changes",
         to_json_array(comparison.other_changes,
                       [](const HostFileChange& file) { return file_change_to_json(file); })},
        {"differing_outputs", comparison.differing_outputs},
        {"setup_differences", to_json_array(comparison.setup_differences, difference_json)},
        {"forced_preemptions", comparison.count_forced_preemptions()},
        {"uncontrolled", comparison.uncontrolled}};
    if (inputs != nullptr) document["input_differences"] = input_differences_to_json(*inputs);
    return format_json_document(document);
}

bool has_guest_status(const RunEnd& end) {
    return end.ending == ExitReason::finished || end.ending == ExitReason::cpu_limit ||
           end.ending == ExitReason::interrupted;
}

}  // namespace

std::string format_comparison_json(const Comparison& comparison, const InputComparison* inputs) {
    return format_verdict_document(comparison, has_guest_status(comparison.runs[1].end), inputs);
}

std::string format_no_result_json(const RunSetup& setup, const std::optional<RunEnd>& end) {
    Comparison comparison;
    comparison.runs[1] = {.setup = setup, .end = end.value_or(RunEnd())};
    comparison.uncontrolled = comparison.runs[1].end.uncontrolled;
    return format_verdict_document(comparison, end && has_guest_status(*end));
}

}  // namespace reprise
