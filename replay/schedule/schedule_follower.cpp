#include "replay/schedule/schedule_follower.hpp"

#include "base/file_tree.hpp"

namespace reprise {
namespace {

Environment restore_environment(const RunSetup& setup, const Environment& given) {
    const Environment callers = base_environment(BaseEnvironment::host);
    Environment environment;
    for (const Variable& variable : setup.variables) {
        const auto is_recorded = [&](const std::string& entry) { return sha256(entry) == variable.digest; };
        const std::optional<std::string_view> value = find_variable(given, variable.name);
        const std::string offered = value ? fmt::format("{}={}", variable.name, *value) : "";
        const auto own = is_recorded(offered) ? callers.end() : std::ranges::find_if(callers, is_recorded);
        if (own != callers.end() || value) environment.push_back(own != callers.end() ? *own : offered);
    }
    return environment;
}

}  // namespace

void follow_schedule(const SavedSchedule& saved, RunOptions& options) {
    apply_run_parameters(saved.parameters, options);
    follow_outcome(saved.outcome, options);
    SessionOptions& session = options.session;
    session.environment = restore_environment(saved.setup, session.environment.value_or(Environment()));
    if (saved.has_explicit_workdir && session.workdir.empty()) session.workdir = saved.setup.directory;
}

ScheduleFollower::ScheduleFollower(const std::string& file, const SavedSchedule& saved,
                                   const RunOptions& options, ChangeListener on_change)
    : saved_(saved),
      recorded_(saved.inputs),
      unlisted_(saved.rebound.begin(), saved.rebound.end()),
      steps_(file),
      on_change_(std::move(on_change)) {
    unlisted_.insert(options.report_files.begin(), options.report_files.end());
}

void ScheduleFollower::report(const HostInputChange& change) {
    if (reported_.insert(change.path).second) on_change_(change);
}

void ScheduleFollower::on_event(const Event& event) {
    events_ = event.index;
    if (!divergence_) {
        const Step taken{event.thread, event.call};
        if (const auto planned = steps_.next(); planned != taken)
            divergence_ = {event.index, planned, taken, describe_event(event)};
    }
    // The guest may be polling for an external event that will never come.
    constexpr uint64_t spare_events = 1'000'000;
    if (event.index > 10 * saved_.outcome.events + spare_events)
        throw RunEnded{ExitReason::interrupted,
                       fmt::format("the run was stopped after {} events; the recorded one had {}",
                                   event.index, saved_.outcome.events)};
}

void ScheduleFollower::on_stack(const Event& event, const Stack& /*stack*/) {
    stop_if_truncated_at(saved_.outcome, event);
}

std::optional<Sha256Digest> ScheduleFollower::hash_content(const FirstAccess& first_access) const {
    if (!S_ISDIR(first_access.metadata.mode))
        return first_access.metadata.size <= HOST_INPUT_CONTENT_LIMIT ? sha256_of_file(first_access.fd)
                                                                      : std::nullopt;
    std::optional<std::vector<std::string>> names = try_list_directory(".", first_access.fd);
    if (!names) return std::nullopt;
    const std::string directory = normalize_path(first_access.path);
    std::erase_if(*names,
                  [&](const std::string& name) { return unlisted_.contains(join_path(directory, name)); });
    return directory_content(std::move(*names));
}

void ScheduleFollower::on_first_access(const FirstAccess& first_access) {
    const HostInput* recorded = recorded_.find(first_access.path);
    if (recorded == nullptr || first_access.metadata.written_by_guest) return;
    const HostInput now{recorded->path, to_file_identity(first_access.metadata), hash_content(first_access)};
    if (host_input_changed(*recorded, now)) report({recorded->path, *recorded, now});
}

std::vector<HostInputChange> ScheduleFollower::finish(const RunResult& result,
                                                      const HostInputTracker& watch) {
    std::vector<HostInputChange> changes =
        host_input_changes(recorded_, watch.get_inputs(), watch.get_mutated_paths());
    for (const HostInputChange& change : changes) report(change);
    const bool was_stopped =
        result.exit_reason == ExitReason::timeout || result.interrupted_after.has_value();
    if (!divergence_ && !was_stopped && !has_reached_end()) divergence_ = {events_ + 1, steps_.next()};
    return changes;
}

}  // namespace reprise
