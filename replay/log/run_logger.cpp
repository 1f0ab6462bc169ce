#include "replay/log/run_logger.hpp"

namespace reprise {

Schedule strip_timing(const Schedule& schedule) {
    Schedule stripped{.external_events = schedule.external_events, .peers = schedule.peers};
    for (const ForcedPreemption& preemption : schedule.forced_preemptions)
        stripped.forced_preemptions.push_back({preemption.thread, preemption.after_event});
    return stripped;
}

RunLogger::RunLogger(std::string file, const RunOptions& options, UniqueFd copy)
    : redirects_(options.redirects),
      log_(make_file_sink(std::move(file), std::move(copy)), make_run_setup(options)) {}

// A snapshot's copy has another name in every invocation.
std::string RunLogger::to_origin_path(const std::string& path) const {
    for (const auto& [origin, copy] : redirects_)
        if (is_within(path, copy)) return normalize_path(origin + path.substr(copy.size()));
    return path;
}

void RunLogger::on_thread_start(const ThreadStart& start) { log_.write(start); }

void RunLogger::on_event(const Event& event) {
    resolution_log_.record(event);
    log_.write(event);
    ++events_;
}

ByteRange RunLogger::before_change(const PendingChange& change) {
    resolution_log_.record(change);
    return written_.before_change(change);
}

void RunLogger::on_deferred_change(const DeferredChange& change) {
    resolution_log_.record(change);
    written_.on_deferred_change(change);
}

void RunLogger::on_stack(const Event& event, const Stack& stack) {
    log_.write(EventStack{event.index, stack});
}

bool RunLogger::on_output(Stream stream, std::string_view bytes) {
    (stream == Stream::out ? out_ : err_).add(bytes);
    return true;
}

RunEnd RunLogger::finish(const RunResult& result, const HostInputTracker& watch, bool output_closed) {
    resolution_log_.finish(watch);
    for (const auto& [path, version] : written_.read_state())
        log_.write(WrittenFile{to_origin_path(path), version.mode, version.digest});
    RunEnd end{.ending = result.exit_reason,
               .status = result.status,
               .output_closed = output_closed,
               .events = events_,
               .interrupted_after = result.interrupted_after,
               .out = out_.digest(),
               .err = err_.digest(),
               .uncontrolled = result.uncontrolled,
               .schedule = strip_timing(result.schedule)};
    log_.write(end);
    return end;
}

}  // namespace reprise
