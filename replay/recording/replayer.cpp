#include "replay/recording/replayer.hpp"

#include <fcntl.h>

#include <ranges>

#include "base/files.hpp"
#include "detcore/run.hpp"
#include "replay/log/event_checker.hpp"
#include "replay/recording/network_replies.hpp"
#include "replay/recording/repeat_filter.hpp"

namespace reprise {
namespace {

class Replayer : public EventChecker, public RecordedHost {
public:
    Replayer(const Recording& recording, const ReplayOptions& options, RunObserver& reader)
        : EventChecker(recording.get_stream_path(entry::log)),
          recording_(recording),
          options_(options),
          reader_(reader),
          syscall_results_(open_file(recording.get_stream_path(entry::syscall_results), O_RDONLY)),
          output_left_{recording.get_end().out_size, recording.get_end().err_size} {}

    Subscriptions get_subscriptions() const override { return {.events = true}; }

    size_t read_results(std::span<std::byte> buffer) override {
        const ssize_t size = ::read(syscall_results_.get(), buffer.data(), buffer.size());
        if (size < 0) fail_errno("cannot read {}", recording_.get_stream_path(entry::syscall_results));
        return static_cast<size_t>(size);
    }

    void on_written_file(const WrittenRecordedFile& file) override { written_files.push_back(file); }

    // Later syscalls have no recorded results.
    void on_divergence(const Event& event, const Stack& stack) override {
        divergence_ = {event.index, {}, describe_event(event), stack};
        throw RunEnded{ExitReason::interrupted, {}};
    }

    void on_stack(const Event& event, const Stack& stack) override {
        const bool is_last = event.index == options_.last_event;
        if (!is_last || options_.stack_events.contains(event.index)) reader_.on_stack(event, stack);
        if (is_last) throw RunEnded{ExitReason::interrupted, {}};
        stop_if_truncated_at(recording_.get_end().outcome, event);
    }

    // An output bound may have truncated the recorded output in the middle of a write.
    bool on_output(Stream stream, std::string_view bytes) override {
        uint64_t& left = output_left_.at(static_cast<size_t>(stream));
        bytes = bytes.substr(0, left);
        left -= bytes.size();
        output_closed_ = output_closed_ || (!bytes.empty() && !reader_.on_output(stream, bytes));
        return !output_closed_;
    }

    ReplayResult make_result(RunResult result) {
        const RunOutcome& recorded = recording_.get_end().outcome;
        if (!divergence_ && options_.last_event && result.event_count >= options_.last_event)
            return {std::move(result)};
        const bool has_all_events = !divergence_ && !output_closed_ && result.event_count >= recorded.events;
        if (has_all_events && (recorded.was_truncated || result.exit_reason == recorded.ending)) {
            if (recorded.was_truncated) {
                result.exit_reason = recorded.ending;
                result.status = recorded.status;
                result.message = recorded.message;
            }
            return {.result = std::move(result), .is_complete = true};
        }
        // The replay was stopped externally, which is not a divergence.
        if (output_closed_ || result.interrupted_after || result.exit_reason == ExitReason::timeout)
            return {std::move(result)};
        if (!divergence_) divergence_ = {result.event_count + 1};
        add_recorded_side(*divergence_);
        return {std::move(result), std::move(divergence_)};
    }

    std::vector<WrittenRecordedFile> written_files;

private:
    void add_recorded_side(ReplayDivergence& divergence) const {
        divergence.recording_reprise_version = recording_.get_start().reprise_version;
        divergence.replaying_reprise_version = REPRISE_VERSION;
        LogReader log(recording_.get_stream_path(entry::log));
        while (const LogRecord* record = log.next()) {
            const auto* event = std::get_if<Event>(record);
            if (event != nullptr && event->index == divergence.event) {
                divergence.recorded = describe_event(*event);
                divergence.recorded_call_name = get_syscall_name(event->call);
            }
            if (const auto* end = std::get_if<RunEnd>(record)) divergence.uncontrolled = end->uncontrolled;
        }
    }

    const Recording& recording_;
    const ReplayOptions& options_;
    RunObserver& reader_;
    UniqueFd syscall_results_;
    std::array<uint64_t, 2> output_left_;
    bool output_closed_ = false;
    std::optional<ReplayDivergence> divergence_;
};

RunOptions make_replay_options(const Recording& recording, const ReplayOptions& given) {
    const RecordingStart& start = recording.get_start();
    RunOptions options{.session = {.command = start.command,
                                   .environment = start.environment,
                                   .workdir = recording.get_directory(),
                                   .output_bytes = std::nullopt},
                       .host = start.host};
    apply_run_parameters(start.parameters, options);
    options.entropy_key = start.entropy_key;
    // The effects of kernel limits are already in the recorded syscall results.
    options.session.limits = {.nproc = start.parameters.limits.nproc};
    options.external_network =
        make_recorded_network(read_file(recording.get_stream_path(entry::replies)), recording.get_path());
    options.timeout = given.timeout;
    options.debugger = given.debugger;
    if (given.debugger != nullptr) options.patching = false;
    options.stack_events = given.stack_events;
    options.stack_events.insert(recording.get_end().crashes.begin(), recording.get_end().crashes.end());
    if (given.last_event) options.stack_events.insert(*given.last_event);
    follow_outcome(recording.get_end().outcome, options);
    return options;
}

// Execution points from index `exact_point_count` on are found by registers and loop counters alone.
ReplayResult attempt_replay(const Recording& recording, const ReplayOptions& options, RunObserver& reader,
                            ptrdiff_t exact_point_count) {
    Replayer replayer(recording, options, reader);
    if (recording.get_end().outcome.events == 0) return replayer.make_result({});
    RunOptions run_options = make_replay_options(recording, options);
    for (ForcedPreemption& preemption : std::span(run_options.schedule_to_follow->forced_preemptions) |
                                            std::views::drop(exact_point_count)) {
        if (!preemption.point) continue;
        preemption.point->pages.clear();
        preemption.point->page_digests.clear();
    }
    run_options.mode = ReplayMode{&replayer};
    const UniqueFd input_file = open_file(recording.get_stream_path(entry::input), O_RDONLY);
    StandardInput input(input_file.get(), false);
    const std::array<RunObserver*, 1> observers{&replayer};
    ReplayResult result = replayer.make_result(run(run_options, input, observers));
    result.written_files = std::move(replayer.written_files);
    return result;
}

}  // namespace

ReplayResult replay(const Recording& recording, const ReplayOptions& options, RunObserver& reader) {
    RepeatFilter filter(reader);
    ReplayResult first = attempt_replay(recording, options, filter, PTRDIFF_MAX);
    const std::optional<size_t> missed_index = first.result.first_missed_preemption;
    if (!first.divergence || !missed_index || options.debugger != nullptr) return first;

    // Memory can hold bytes that the host chose and that nothing depends on, such as what another processor's
    // XSAVE has left. Each event is still checked.
    filter.restart();
    ReplayResult second = attempt_replay(recording, options, filter, static_cast<ptrdiff_t>(*missed_index));
    second.result.notes.push_back(fmt::format(
        "the guest's memory differed from the recorded run's at the preemption of event {}, so the "
        "replay was repeated without comparing memory at preemptions from there on",
        first.divergence->event));
    return second;
}

}  // namespace reprise
