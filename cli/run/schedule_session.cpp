#include "cli/run/schedule_session.hpp"

#include <filesystem>

#include "base/text.hpp"
#include "cli/output/exit_status.hpp"
#include "cli/output/guest_output.hpp"
#include "cli/output/report_files.hpp"
#include "replay/explain/setup_differences.hpp"

namespace reprise {
namespace {

std::string describe_input_change(const HostInputChange& change) {
    if (!change.now) return "only the recorded run opened it";
    if (!change.recorded) return "only this run opened it";
    return fmt::format(
        "{}: {} bytes, now {}",
        change.recorded->content && change.now->content ? "different content" : "different inode or mtime",
        change.recorded->identity.size, change.now->identity.size);
}

std::string format_step(const Step& step, std::string_view call) {
    return fmt::format("{} in thread {}", call, value(step.thread));
}

}  // namespace

void add_schedule_flags(CommandLine& line, ScheduleFlags& flags) {
    line.begin_group("Schedules");
    line.add_path_option("--record-preemptions-to", "FILE", flags.record_to,
                         "Write the schedule, with seeds, epoch and host inputs");
    line.add_path_option("--replay-preemptions-from,--replay-schedule-from", "FILE", flags.follow_from,
                         "Replay a recorded schedule and report changed host inputs");
}

ScheduleSession::ScheduleSession(ScheduleFlags flags, RunOptions& options)
    : flags_(std::move(flags)), options_(options) {
    claim_report_file(options, "--record-preemptions-to", flags_.record_to);
    if (!flags_.follow_from) return;
    followed_ = read_schedule(*flags_.follow_from);
    follow_schedule(followed_, options);
    // The recorded run did not see it either.
    options.report_files.push_back(std::filesystem::weakly_canonical(*flags_.follow_from));
    for (const SetupDifference& difference :
         find_setup_differences(followed_.setup, make_run_setup(options))) {
        if (!difference.is_guest_visible) continue;
        was_started_differently_ = true;
        print_message(
            escape_line(fmt::format("the schedule was recorded with different settings; {}: {}, then {}",
                                    difference.what, difference.left, difference.right)));
    }
}

std::vector<RunObserver*> ScheduleSession::make_observers() {
    const auto print_change = [this](const HostInputChange& change) {
        print_diagnostic(fmt::format("HERMIT_HOST_INPUT_CHANGED_SINCE_RECORDING {} ({})\n",
                                     escape_line(change.path), describe_input_change(change)));
        changed_paths_.push_back(change.path);
    };
    std::vector<RunObserver*> observers;
    if (flags_.record_to) observers.push_back(&writer_.emplace(options_));
    if (flags_.follow_from && !follower_)
        observers.push_back(&follower_.emplace(*flags_.follow_from, followed_, options_, print_change));
    return observers;
}

void ScheduleSession::print_divergence(const ScheduleDivergence& divergence) const {
    const auto& [event, planned, taken, description] = divergence;
    std::string text = fmt::format(
        "the guest diverged from the schedule at event {}\nthe schedule has: {}\nthis run has:     {}", event,
        planned ? format_step(*planned, get_syscall_name(planned->call)) : "the end of the run",
        taken ? format_step(*taken, escape_line(description)) : "the end of the run");
    if (!changed_paths_.empty())
        text += fmt::format("\nhost inputs that differ from the recorded run: {}; the first is {}",
                            changed_paths_.size(), escape_line(changed_paths_.front()));
    if (changed_paths_.empty() && !was_started_differently_)
        text +=
            "\nno opened file has changed: check that system call, the standard input and the "
            "network";
    print_message(text);
}

std::vector<HostInputChange> ScheduleSession::finish(const RunResult& result,
                                                     const HostInputTracker& tracker) {
    std::vector<HostInputChange> changes;
    if (follower_) changes = follower_->finish(result, tracker);
    if (follower_ && follower_->get_divergence()) print_divergence(*follower_->get_divergence());
    if (writer_) writer_->save(*flags_.record_to, result, tracker);
    return changes;
}

int ScheduleSession::adjust_exit_status(int status) const {
    if (!follower_) return status;
    if (follower_->get_divergence()) return exit_status::divergence;
    const RunOutcome& recorded = followed_.outcome;
    return recorded.was_truncated && follower_->has_reached_end()
               ? get_exit_status({.exit_reason = recorded.ending, .status = recorded.status})
               : status;
}

}  // namespace reprise
